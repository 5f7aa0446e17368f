// The list of requests, newest first.

import { baseUrl, known } from "./api.js";
import { bar, legend } from "./bar.js";
import { chooseScope } from "./dialogs.js";
import { chip, clock, count, empty, fill, h, heading, number, paged, seconds } from "./dom.js";

export async function requestsView(element) {
  const shown = { count: 50 };
  const draw = () =>
    fill(
      element,
      heading("Requests", "How each request filled the model’s window.", known.rows.length > 0 && legend()),
      known.rows.length ? requestTable(known.rows.toReversed(), shown) : waiting("Waiting for a request"),
    );
  draw();
  return draw;
}

export const requestTable = (rows, shown) =>
  h(
    ".card.table.requests",
    h(".columns", h("span", "Time"), h("span", "Latest message"), h("span", "Window"), h("span", "Tokens"), h("span", "First token")),
    paged(rows, requestRow, shown),
  );

const requestRow = (row) =>
  h(
    "a.row",
    { href: `#/requests/${row.id}`, "data-stop": true },
    h("time", clock(row.time)),
    h(".what", h("strong", row.latest || "(no text)"), h("small", h("span", row.model), marks(row))),
    bar(row.tokens),
    h(".figure", number(row.tokens.prompt), h("small", ` / ${number(row.window)}`)),
    h(".figure.wait", seconds(row.reply?.first_token_seconds)),
  );

const marks = (row) => [
  row.agent !== known.agent && chip(row.agent, "system"),
  row.is_step && chip("tool result", "tools"),
  !row.chat && chip("side request"),
  row.epoch.new && row.epoch.number > 1 && chip(`epoch ${row.epoch.number}`, "notes"),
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
      : h("p.fine", "This page shows only requests that name no user. ", h("button.link", { onclick: chooseScope }, "Choose a user")),
  );
}
