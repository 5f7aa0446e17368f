// One message, and the dialogs that show a request's messages or a memory's source.

import { call, known } from "./api.js";
import { showLoaded } from "./dialogs.js";
import { h } from "./dom.js";
import { capital, day, span } from "./format.js";
import { marked, paged, pagesOf } from "./parts.js";

const LABELS = {
  aside: "A system message from mid-chat",
  call: "Tool call",
  reasoning: "Reasoning",
  attachment: "Attachment",
};

export const messageBody = (pieces, quotes) =>
  pieces.map(({ origin, text, shown = text }) =>
    origin === "text"
      ? text.trim() && h(".text", marked(text, quotes))
      : h(".inset", h("small", LABELS[origin]), h(origin === "call" ? ".text.code" : ".text", marked(shown, quotes))),
  );

const message = (role, where, body, isContext) =>
  h(
    isContext ? "article.piece.context" : "article.piece",
    { "data-tone": "turns" },
    h("header", h("h3", capital(role)), h("span", where)),
    body,
  );

const given = (row, first, last) => call(`requests/${row.id}/messages/${first}-${last}`);

const drawGiven = ({ role, sources, pieces }, quotes) =>
  message(role, span(sources[0], sources.at(-1)), messageBody(pieces, quotes));

export const showMessages = (row, first, last) =>
  showLoaded(`${capital(span(first, last))}, as the client sent`, async () =>
    paged(await given(row, first, last), drawGiven, pagesOf(50)),
  );

/** A quote's sources are places in its request, or else it has an id in the user's memory. */
export function showQuoted(row, { id, sources = [], quotes = [] }) {
  if (!sources.length) return showSource({ user: known.user, agent: row.agent }, id, quotes);
  return showLoaded("Source", async () => {
    const found = (await Promise.all(sources.map((at) => given(row, at, at)))).flat();
    return [...new Map(found.map((one) => [one.sources[0], one])).values()].map((one) => drawGiven(one, quotes));
  });
}

/** A statement within its message, after the message before. */
export const showSource = (owner, id, quotes) =>
  showLoaded("Source", async () =>
    (await call(`sources/${id}`, { owner })).map(({ role, text, time, is_source }) =>
      message(role, day(time * 1000), messageBody([{ origin: "text", text }], is_source ? quotes : []), !is_source),
    ),
  );
