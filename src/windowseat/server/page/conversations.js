// The conversations, and one of them plotted over its turns.

import { known } from "./api.js";
import { key } from "./bar.js";
import { capital, card, chip, clock, count, empty, fill, h, heading, number, paged, seconds } from "./dom.js";
import { stat } from "./request.js";
import { requestTable, waiting } from "./requests.js";

const SPARK_TURNS = 48;
const percent = (part, whole) => `${(100 * part) / whole}%`;
const wait = (row) => row.reply?.first_token_seconds;
const endsEpoch = (row, at) => at > 0 && row.epoch.new;
const chats = () => Map.groupBy(known.rows.filter((row) => row.chat), (row) => row.chat);

export async function conversationsView(element) {
  const shown = { count: 50 };
  function draw() {
    const latestFirst = [...chats().values()].sort((a, b) => b.at(-1).time - a.at(-1).time);
    const columns = ["Latest", "Opens with", "Tokens by turn", "Turns", "Epoch"].map((name) => h("span", name));
    fill(
      element,
      heading("Conversations", "Requests that continue one history."),
      latestFirst.length ? h(".card.table", h(".columns", columns), paged(latestFirst, chatRow, shown)) : waiting("No conversation yet"),
    );
  }
  draw();
  return draw;
}

function chatRow(rows) {
  const last = rows.at(-1);
  return h(
    "a.row",
    { href: `#/conversations/${last.chat}`, "data-stop": true },
    h("time", clock(last.time)),
    h(".what", h("strong", rows[0].opening || "(no text)"), h("small", h("span", last.model), last.agent !== known.agent && chip(last.agent, "system"))),
    h(".spark", rows.slice(-SPARK_TURNS).map((row) => tokenColumn(row, row.window))),
    h(".figure", number(rows.length), h("small.narrow", rows.length === 1 ? " turn" : " turns")),
    h(".figure.wait", h("small.narrow", "epoch "), last.epoch.number),
  );
}

export async function conversationView(element, id) {
  const shown = { count: 20 };
  function draw() {
    const rows = chats().get(id);
    if (!rows) return fill(element, empty("This conversation is no longer held", h("a", { href: "#/conversations" }, "All conversations")));
    const epochs = rows.flatMap((row, at) => (endsEpoch(row, at) ? [epochEnd(row, at)] : []));
    fill(
      element,
      heading(rows[0].opening || "(no text)", `${rows.at(-1).model} · since ${clock(rows[0].time)}`),
      h(".card.summary", totals(rows), plot(rows)),
      epochs.length > 0 && card("Where each epoch ended", h(".epochs", epochs)),
      requestTable(rows.toReversed(), shown),
    );
  }
  draw();
  return draw;
}

const epochEnd = (row, at) =>
  h("a.quote", { href: `#/requests/${row.id}` }, chip(`after turn ${at}`, "notes"), h("span", capital(row.epoch.reason)));

function totals(rows) {
  const sum = (of) => rows.reduce((total, row) => total + (row.afresh === null ? 0 : of(row)), 0);
  const waits = rows.map(wait).filter((value) => value != null).sort((a, b) => a - b);
  const spared = 1 - sum((row) => row.afresh) / sum((row) => row.tokens.prompt);
  return h(
    "dl.stats",
    stat("Turns", number(rows.length), `in ${count(rows.filter(endsEpoch).length + 1, "epoch")}`),
    stat("The client now sends", number(rows.at(-1).tokens.original), "tokens"),
    stat("Held still", Number.isNaN(spared) ? "–" : `${Math.round(100 * spared)}%`, "of all prompt tokens"),
    stat("First token", seconds(waits[waits.length >> 1]), "median"),
  );
}

const tokenColumn = ({ tokens, afresh }, most) =>
  h(
    "i.column",
    { "data-tone": "used", style: { height: percent(tokens.prompt, most) } },
    h("i", { "data-tone": "system", style: { height: percent(afresh ?? 0, tokens.prompt) } }),
  );

/** The table below the plot holds the same turns for the keyboard. */
function plot(rows) {
  const most = Math.max(...rows.map((row) => row.window));
  const slowest = Math.max(...rows.map((row) => wait(row) ?? 0), 0.01);
  const describe = (row, at) =>
    `Turn ${at + 1}: ${number(row.tokens.prompt)} used, ${row.afresh === null ? "unknown" : number(row.afresh)} afresh, ${seconds(wait(row))}`;
  const readout = h("output", describe(rows.at(-1), rows.length - 1));
  const every = [1, 2, 5, 10, 20, 50, 100, 200].find((step) => rows.length / step <= 10);
  const turn = (row, at) =>
    h(
      endsEpoch(row, at) ? "a.turn.edge" : "a.turn",
      { href: `#/requests/${row.id}`, tabindex: -1, "aria-label": describe(row, at), onpointerenter: () => fill(readout, describe(row, at)) },
      h("", tokenColumn(row, most)),
      h("", h("i.column", { "data-tone": "tools", style: { height: percent(wait(row) ?? 0, slowest) } })),
      h("small", (at + 1) % every === 0 && at + 1),
    );
  const keys = [key("used", "Tokens used"), key("system", "Read afresh"), key("tools", "Time to first token"), key("edge", "End of an epoch")];
  return h(
    "figure",
    h("figcaption", h("ul.legend", keys), readout),
    h(
      ".plot",
      h(".axis", h("", [most, most / 2, 0].map((tick) => h("span", number(Math.round(tick))))), h("", h("span", seconds(slowest)), h("span", 0)), h("small", "turn")),
      h(".turns", rows.map(turn)),
    ),
  );
}
