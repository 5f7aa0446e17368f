// The list of requests, newest first.

import { chooseButton } from "./access.js";
import { baseUrl, known, onNews } from "./api.js";
import { bar, legend } from "./bar.js";
import { fill, h } from "./dom.js";
import { clock, count, number } from "./format.js";
import { firstToken, stateChip, trouble } from "./outcome.js";
import { chip, empty, heading, paged, pagesOf } from "./parts.js";

const SLOW = 1; // second
const pages = pagesOf(50); // it outlasts the view, so that going back finds its row

export async function requestsView(element) {
  return onNews(() =>
    fill(
      element,
      heading("Requests", "How each request filled the model’s window.", known.rows.length > 0 && legend()),
      known.rows.length ? requestTable(known.rows.toReversed(), pages) : waiting("Waiting for a request"),
    ),
  );
}

export const columns = (...names) =>
  h(
    ".columns",
    names.map((name) => h("span", name)),
  );

export const requestTable = (rows, pages) =>
  h(
    ".card.table",
    columns("Arrived", "Latest message", "Window", "Tokens", "First token"),
    paged(rows, requestRow, pages),
  );

export const titleOf = (row) =>
  row.latest || (row.is_temporary ? "(a temporary chat)" : row.model ? "(no text)" : "(no readable message)");

/** "Turn 3", or "Turn 3, try 1 of 2". */
export function turnName(row) {
  const tries = known.rows.filter((other) => other.chat === row.chat && other.turn === row.turn);
  const at = tries.findIndex((other) => other.id === row.id);
  return `Turn ${row.turn}${tries.length > 1 ? `, try ${at + 1} of ${tries.length}` : ""}`;
}

const requestRow = (row) =>
  h(
    "a.row",
    { href: `#/requests/${row.id}`, "data-stop": true, "data-key": row.id },
    h("time", clock(row.time)),
    h(".what", h("strong", titleOf(row)), h("small", stateChip(row), h("span", row.model), marks(row))),
    trouble(row) ? h("small.trouble", trouble(row)) : bar(row.tokens),
    h(
      ".figure",
      number(row.tokens?.prompt ?? row.error?.needed),
      windowOf(row) && h("small", ` / ${number(windowOf(row))}`),
    ),
    h(
      ".figure.wait",
      { "data-label": "first token" },
      firstToken(row),
      row.waited >= SLOW && row.delay && h("small.cause", { title: row.delay.why }, row.delay.cause),
    ),
  );

const windowOf = (row) => row.window ?? row.error?.window;

const marks = (row) => [
  row.chat && h("span", `· ${turnName(row)}`),
  row.agent !== known.agent && chip(row.agent, "system"),
  row.is_abandoned && chip("abandoned"),
  row.is_step && chip("tool result", "tools"),
  row.is_completion ? chip("completion") : row.tokens && !row.chat && chip("side request"),
  row.epoch?.new && row.epoch.number > 1 && chip(`epoch ${row.epoch.number}`, "notes"),
  row.warnings > 0 && chip(count(row.warnings, "warning"), "warning"),
];

export function waiting(title) {
  const base = baseUrl(known.user, known.agent);
  return empty(
    title,
    h("p", "Point a chat client here and say something. It shows up by itself."),
    h("dl.addresses", h("dt", "Ollama clients"), h("dd", base), h("dt", "OpenAI clients"), h("dd", `${base}/v1`)),
    known.user
      ? h("p.fine", "Requests are held in RAM. They end with a restart, or when a memory is corrected or forgotten.")
      : h("p.fine", "This page shows only requests that name no user. ", chooseButton("button.link")),
  );
}
