// One request: its prompt, what gave way, and what plain truncation would have lost.

import { call, known } from "./api.js";
import { bar, legend } from "./bar.js";
import { showMessages, showSource } from "./dialogs.js";
import { capital, card, chip, clock, count, empty, fill, h, heading, number, paged, seconds, span } from "./dom.js";
import { promptView } from "./prompt.js";

const TONES = { pin: "memory", relationship: "memory", passage: "recall" };

export async function requestView(element, id) {
  const load = () => call(`inspector/requests/${id}`);
  const { row, report, prompt } = await load();
  const [top, warnings] = [h(""), h(".warnings")];
  const drawTop = ({ row, report }) => {
    fill(top, heading(row.latest || "(no text)", facts(row), neighbours(row)), summary(row, report));
    fill(warnings, report.warnings.map((text) => h("p", text)));
  };
  drawTop({ row, report });
  const main = prompt
    ? promptView(row, report, prompt)
    : empty("This prompt is no longer held", h("p", "Newer requests took its room in RAM. Its report remains."));
  const aside = h("aside", prompt && truncation(row, prompt.truncation), changes(row, report));
  fill(element, top, warnings, h(".split", main, aside));
  return async () => drawTop(await load());
}

const facts = (row) => [row.model, row.agent, clock(row.time)].filter(Boolean).join(" · ");

function neighbours(row) {
  const chat = known.rows.filter((other) => row.chat && other.chat === row.chat);
  const at = chat.findIndex((other) => other.id === row.id);
  const link = (other, label, text) =>
    h("a.button.square", { href: other && `#/requests/${other.id}`, "aria-label": label, title: label }, text);
  return (
    at >= 0 &&
    h(
      ".actions",
      link(chat[at - 1], "Previous turn", "←"),
      h("a.button", { href: `#/conversations/${row.chat}` }, `Turn ${at + 1} of ${chat.length}`),
      link(chat[at + 1], "Next turn", "→"),
    )
  );
}

export const stat = (label, value, detail) => h(".stat", h("dt", label), h("dd", h("b", value), h("small", detail)));

function summary(row, { tokens, window, counting, epoch }) {
  return h(
    ".card.summary",
    h(
      "dl.stats",
      stat("Prompt", number(tokens.prompt), `of ${number(window)} tokens, ${counting}`),
      stat("The client sent", number(tokens.original), "tokens"),
      stat("First token", seconds(row.reply?.first_token_seconds), row.afresh !== null && `${count(row.afresh, "token")} read afresh`),
      stat("Epoch", epoch.number, epoch.new ? `new: ${epoch.reason}` : "the prefix held still"),
    ),
    bar(tokens),
    legend(tokens),
  );
}

function quoteButton(row, quote) {
  const tone = TONES[quote.kind] ?? (quote.sources ? "notes" : "memory");
  const label = quote.kind === "passage" ? "recalled" : quote.kind;
  return h("button.quote", { onclick: () => showSource(row, quote) }, chip(label, tone), h("span", quote.quotes[0]));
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
    paged(lost, (quote) => quoteButton(row, quote), { count: 8 }),
    kept_instead > 0 && h("p.fine", `In exchange, it would have kept ${count(kept_instead, "more message")} whole.`),
  );
}

const rangeButton = (row, first, last) =>
  h("button.link", { onclick: () => showMessages(row, first, last) }, span(first, last));

function changes(row, report) {
  const entry = (label, tone, what, why) => h(".change", chip(label, tone), h("", what, why && h("small", capital(why))));
  const runs = report.messages.filter((run) => run.fate !== "kept");
  const tools = Map.groupBy(report.tools.filter((tool) => tool.fate !== "kept"), (tool) => tool.fate);
  const entries = [
    ...runs.map(({ fate, first, last, reason }) =>
      fate === "left_out"
        ? entry("left out", "", span(first, last), reason)
        : entry(fate, fate === "condensed" ? "notes" : "tools", rangeButton(row, first, last), reason),
    ),
    ...[...tools].map(([fate, group]) =>
      entry(fate.replace("_", " "), "tools", group.map((tool) => tool.name).join(", "), group[0].reason),
    ),
    report.notes_left_out && entry("left out", "", count(report.notes_left_out, "weaker note"), "no room was left"),
    report.memory_left_out.length && entry("left out", "", count(report.memory_left_out.length, "fact"), "no room was left"),
    ...report.notes_retired.map(({ text, sources }) => {
      const open = () => showSource(row, { quotes: [text], sources });
      return entry("retired", "", h("button.link", { onclick: open }, text), "a later message took it back or finished it");
    }),
    ...report.repairs.map((text) => entry("repaired", "system", text)),
  ].filter(Boolean);
  return card("What gave way", entries.length ? paged(entries, (node) => node, { count: 8 }) : h("p", "Nothing. Every message arrived whole."));
}
