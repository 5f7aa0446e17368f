// One request: what became of it, its prompt and reply, what gave way, and what plain truncation would have lost.

import { call, known, onNews } from "./api.js";
import { bar, legend } from "./bar.js";
import { fill, h } from "./dom.js";
import { capital, clock, count, number, span } from "./format.js";
import { messageBody, showMessages, showQuoted } from "./message.js";
import { delaysCard, firstToken, outcomeCard, secondsCard } from "./outcome.js";
import { card, chip, heading, paged, pagesOf, stat, warningsOf } from "./parts.js";
import { promptView } from "./prompt.js";
import { reasonsCard } from "./reasons.js";
import { titleOf, turnName } from "./requests.js";
import { glossary } from "./terms.js";

const TONES = { pin: "memory", relationship: "memory", passage: "recall" };

export async function requestView(element, id) {
  const path = `requests/${encodeURIComponent(id)}`;
  const [top, prompt, reply, delays, fitting] = Array.from({ length: 5 }, () => h(".stack"));
  fill(element, top, h(".split", h(".stack", prompt, reply), h("aside.stack", delays, fitting, glossary())));
  let drawn; // the size of the prompt that is shown. A server that refuses one gets a smaller one.
  return onNews(async () => {
    const { row, report, ...held } = await call(path);
    if (report && drawn !== report.tokens.prompt) {
      const sent = await call(`${path}/prompt`);
      prompt.replaceChildren(sent ? promptView(row, report, sent) : notHeld(row));
      if (!row.is_temporary)
        fill(
          fitting,
          workingSet(row, report),
          reasonsCard(row, report),
          sent && truncation(row, sent.truncation),
          changes(row, report),
        );
      drawn = report.tokens.prompt;
    }
    fill(
      top,
      heading(titleOf(row), facts(row), neighbours(row)),
      outcomeCard(row),
      report && summary(row, report),
      warningsOf(report?.warnings),
    );
    fill(reply, held.reply && replyCard(row, report, held.reply));
    fill(delays, secondsCard(row), delaysCard(row, held.delays));
  });
}

const notHeld = ({ is_temporary }) =>
  card(
    "This prompt is not held",
    h("p", is_temporary ? "Of a temporary chat, only the figures are." : "Newer requests took its room in RAM."),
  );

const facts = (row) =>
  [row.model, row.agent, row.is_completion && "a completion", `arrived at ${clock(row.time)}`]
    .filter(Boolean)
    .join(" · ");

function neighbours(row) {
  const chat = known.rows.filter((other) => row.chat && other.chat === row.chat);
  const at = chat.findIndex((other) => other.id === row.id);
  const link = (other, label, text) =>
    h(
      "a.button.square",
      {
        href: other && `#/requests/${other.id}`,
        tabindex: 0,
        "aria-label": label,
        title: label,
        "data-lasting": label,
      },
      text,
    );
  return (
    at >= 0 &&
    h(
      ".actions",
      link(chat[at - 1], "Previous request", "←"),
      h("a.button", { href: `#/conversations/${row.chat}` }, turnName(row)),
      link(chat[at + 1], "Next request", "→"),
    )
  );
}

const afresh = (row) => `${count(row.afresh, "token")} read afresh${row.is_displaced ? ", or more" : ""}`;

const summary = (row, { tokens, window, counting, epoch }) =>
  h(
    ".card.summary",
    h(
      "dl.stats",
      stat("Prompt", number(tokens.prompt), `of ${number(window)} tokens, ${counting}`),
      stat("The client sent", number(tokens.original), "tokens"),
      stat("First token", firstToken(row), row.afresh !== null && row.first_token && afresh(row)),
      stat("Epoch", epoch.number, epoch.new ? `a new prefix: ${epoch.reason}` : "the prefix held still"),
    ),
    bar(tokens),
    legend(tokens),
  );

function replyCard({ state }, report, pieces) {
  const ending = { length: "It reached its limit of tokens.", filtered: "The server’s filter ended it." }[
    report?.reply?.end
  ];
  const size = report?.reply && count(report.reply.tokens, "token");
  return card(
    "The reply",
    h(
      "article.piece",
      { "data-tone": "turns" },
      h("header", h("h3", "Assistant"), h("span", state === "done" ? ending : "as far as it came"), h("small", size)),
      messageBody(pieces),
    ),
  );
}

const entry = (label, tone, what, why) => h(".change", chip(label, tone), h("", what, why && h("small", capital(why))));

const rangeButton = (row, first, last) =>
  h("button.link", { onclick: () => showMessages(row, first, last) }, span(first, last));

const workingSet = (row, { working_set: held = [] }) =>
  held.length > 0 &&
  card(
    "The agent’s working set",
    h("p.fine", "What stays in the prompt however old it is, and the files that were changed."),
    held.map(({ kind, path, sources = [] }) =>
      entry(kind, "turns", [
        path && h("span.code", `${path} `),
        sources.length > 0 && rangeButton(row, sources[0], sources.at(-1)),
      ]),
    ),
  );

function quoteButton(row, quote) {
  const tone = TONES[quote.kind] ?? (quote.sources ? "notes" : "memory");
  const label = quote.kind === "passage" ? "recalled" : quote.kind;
  return h("button.quote", { onclick: () => showQuoted(row, quote) }, chip(label, tone), h("span", quote.quotes[0]));
}

function truncation(row, { first, last, tokens, reply_room, lost, kept_instead }) {
  const dropped =
    first === null
      ? ["It would have dropped no message"]
      : ["It would have dropped ", rangeButton(row, first, last), ` (${count(tokens, "token")}) without a word`];
  return card(
    "What plain truncation would have lost",
    h(
      "p",
      dropped,
      reply_room > 0 ? `, and left ${count(reply_room, "token")} for the reply.` : ", and still not have fitted.",
      lost.length > 0 && " The model would not have known:",
    ),
    paged(lost, (quote) => quoteButton(row, quote), pagesOf(8)),
    kept_instead > 0 && h("p.fine", `In exchange, it would have kept ${count(kept_instead, "more message")} whole.`),
  );
}

const FATES = { kept: ["moved", "system"], condensed: ["condensed", "notes"], shortened: ["shortened", "tools"] };

function changes(row, report) {
  const leftOut = (what, why = "no room was left") => entry("left out", "", what, why);
  const run = ({ fate, first, last, reason }) =>
    fate in FATES ? entry(...FATES[fate], rangeButton(row, first, last), reason) : leftOut(span(first, last), reason);
  const names = (tools) => tools.map((tool) => tool.name).join(", ");
  const toolsBy = Map.groupBy(report.tools, (tool) => tool.fate);
  toolsBy.delete("kept");
  function retired({ text, sources }) {
    const link = h("button.link", { onclick: () => showQuoted(row, { quotes: [text], sources }) }, text);
    return entry("retired", "", link, "room was short, and a later message probably changed or finished it");
  }
  const entries = [
    ...report.messages.filter(({ reason }) => reason).map(run),
    ...[...toolsBy].map(([fate, tools]) => entry(fate.replace("_", " "), "tools", names(tools), tools[0].reason)),
    report.notes_left_out && leftOut(count(report.notes_left_out, "weaker note")),
    report.memory_left_out.length && leftOut(count(report.memory_left_out.length, "fact")),
    ...report.notes_retired.map(retired),
    ...report.repairs.map((text) => entry("repaired", "system", text)),
  ].filter(Boolean);
  const list = paged(entries, (node) => node, pagesOf(8));
  return card("What gave way", entries.length ? list : h("p", "Nothing. Every message arrived whole."));
}
