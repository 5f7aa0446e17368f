// The inside of one message.

import { h } from "./dom.js";

const LABELS = { aside: "A system message from mid-chat", call: "Tool call", reasoning: "Reasoning", attachment: "Attachment" };

export const messageBody = (pieces, quotes = []) =>
  pieces.map(({ origin, text, shown = text }) =>
    origin === "text"
      ? text.trim() && h(".text", marked(text, quotes))
      : h(".inset", h("small", LABELS[origin]), h(origin === "call" ? ".text.code" : ".text", marked(shown, quotes))),
  );

/** A note's white space may differ from its source's. */
function marked(text, quotes) {
  if (!quotes.length) return text;
  const patterns = quotes.map((quote) => quote.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
  return text.split(new RegExp(`(${patterns.join("|")})`)).map((piece, at) => (at % 2 ? h("mark", piece) : piece));
}
