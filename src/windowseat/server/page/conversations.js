// The conversations, and one of them plotted over its turns.

import { known, onNews } from "./api.js";
import { key } from "./bar.js";
import { fill, h } from "./dom.js";
import { capital, clock, count, number, seconds, share } from "./format.js";
import { stateChip } from "./outcome.js";
import { card, chip, empty, heading, paged, pagesOf, stat } from "./parts.js";
import { column, plot } from "./plot.js";
import { columns, requestTable, titleOf, turnName, waiting } from "./requests.js";
import { glossary } from "./terms.js";

const SPARK_TURNS = 48;
const chatPages = pagesOf(50);
const endsEpoch = (row, at) => at > 0 && row.epoch?.new;

/** `rows` are all the tries, oldest first, and `turns` the latest try of each turn that no edit has left behind. */
function chats() {
  const groups = Map.groupBy(
    known.rows.filter((row) => row.chat),
    (row) => row.chat,
  );
  return [...groups].map(([id, rows]) => {
    const standing = rows.filter((row) => !row.is_abandoned);
    const turns = [...new Map(standing.map((row) => [row.turn, row])).values()].sort((a, b) => a.turn - b.turn);
    return { id, rows, turns, last: rows.at(-1), title: rows[0].opening || titleOf(rows[0]) };
  });
}

export async function conversationsView(element) {
  return onNews(() => {
    const latestFirst = chats().sort((a, b) => b.last.time - a.last.time);
    const table = h(
      ".card.table",
      columns("Latest", "Opens with", "Tokens by turn", "Turns", "Slowest"),
      paged(latestFirst, chatRow, chatPages),
    );
    fill(
      element,
      heading("Conversations", "Requests that continue one history."),
      latestFirst.length ? table : waiting("No conversation yet"),
    );
  });
}

const slowestOf = (rows) => rows.reduce((slowest, row) => (row.waited > slowest.waited ? row : slowest));

const chatRow = ({ id, rows, turns, last, title }) =>
  h(
    "a.row",
    { href: `#/conversations/${id}`, "data-stop": true, "data-key": id },
    h("time", clock(last.time)),
    h(
      ".what",
      h("strong", title),
      h("small", stateChip(last), h("span", last.model), last.agent !== known.agent && chip(last.agent, "system")),
    ),
    h(
      ".spark",
      turns.slice(-SPARK_TURNS).map((row) => tokenColumn(row, row.window)),
    ),
    h(
      ".figure",
      count(turns.length, "turn"),
      rows.length > turns.length && h("small.cause", count(rows.length, "try", "tries")),
    ),
    h(".figure.wait", { "data-label": "slowest" }, seconds(slowestOf(rows).waited)),
  );

export async function conversationView(element, id) {
  const pages = pagesOf(20);
  return onNews(() => {
    const chat = chats().find((other) => other.id === id);
    if (!chat)
      return fill(
        element,
        empty("This conversation is no longer held", h("a", { href: "#/conversations" }, "All conversations")),
      );
    const { rows, turns, last, title } = chat;
    const epochs = turns
      .filter(endsEpoch)
      .map((row) => link(row, `before turn ${row.turn}`, "notes", capital(row.epoch.reason)));
    fill(
      element,
      heading(title, `${last.model} · since ${clock(rows[0].time)}`),
      h(".card.summary", totals(chat), turnPlot(turns)),
      slowestCard(slowestOf(rows)),
      epochs.length > 0 && card("Where each epoch ended", h(".epochs", epochs)),
      requestTable(rows.toReversed(), pages),
      glossary(),
    );
  });
}

const link = (row, label, tone, ...text) =>
  h(
    "a.quote",
    { href: `#/requests/${row.id}`, "data-stop": true, "data-key": label },
    chip(label, tone),
    h("span", text),
  );

const slowestCard = ({ delay, ...row }) =>
  delay &&
  card(
    "The slowest turn",
    link(
      row,
      turnName(row),
      "tools",
      `${seconds(row.waited)} ${row.first_token === null ? "without a" : "to the first"} token. `,
      h("b", delay.cause),
      ` took ${seconds(delay.seconds)}. ${delay.why}`,
    ),
  );

function totals({ rows, turns }) {
  const sum = (of) => rows.reduce((total, row) => total + (row.afresh === null ? 0 : of(row)), 0);
  const waits = rows
    .map((row) => row.first_token)
    .filter((value) => value !== null)
    .sort((a, b) => a - b);
  const [sent, afresh] = [sum((row) => row.tokens.prompt), sum((row) => row.afresh)];
  const tries = rows.length > turns.length ? `${count(rows.length, "try", "tries")}, ` : "";
  return h(
    "dl.stats",
    stat("Turns", number(turns.length), `${tries}${count(turns.filter(endsEpoch).length + 1, "epoch")}`),
    stat("The client now sends", number(rows.findLast((row) => row.tokens)?.tokens.original), "tokens"),
    stat("Held still", share(sent - afresh, sent), "of all prompt tokens"),
    stat("First token", seconds(waits[waits.length >> 1]), "median"),
  );
}

const tokenColumn = ({ tokens, afresh, error }, most) =>
  tokens && !error
    ? column("used", tokens.prompt, most, column("system", afresh ?? 0, tokens.prompt))
    : column(error ? "danger" : "free", tokens?.prompt ?? 1, tokens ? most : 40);

const describe = (row) =>
  [
    `Turn ${row.turn}: ${row.error ? row.state : `${number(row.tokens?.prompt)} used, ${number(row.afresh)} afresh`}`,
    seconds(row.waited),
    row.delay?.cause,
  ]
    .filter(Boolean)
    .join(", ");

/** The table below the plot holds the same turns for the keyboard. */
function turnPlot(turns) {
  const most = Math.max(...turns.map((row) => row.window ?? row.error?.window ?? 0));
  const every = [1, 2, 5, 10, 20, 50, 100, 200].find((step) => turns.length / step <= 10);
  const points = turns.map((row, at) => ({
    columns: tokenColumn(row, most),
    wait: row.waited,
    description: describe(row),
    tick: row.turn % every === 0 && row.turn,
    href: `#/requests/${row.id}`,
    isEdge: endsEpoch(row, at),
  }));
  const keys = [
    key("used", "Tokens used"),
    key("system", "Read afresh"),
    key("tools", "Time to first token"),
    key("edge", "End of an epoch"),
    turns.some((row) => row.error) && key("danger", "Went wrong"),
  ];
  return plot(points, { keys, most, unit: "turn" });
}
