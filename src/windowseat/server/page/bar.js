// The window as a stacked bar.

import { h } from "./dom.js";
import { number } from "./format.js";
import { PARTS } from "./terms.js";

export function bar(tokens) {
  const parts = Object.keys(PARTS).filter((part) => tokens[part] > 0);
  const label = (part) => `${PARTS[part][0]} ${number(tokens[part])}`;
  return h(
    ".bar",
    { role: "img", "aria-label": parts.map(label).join(", ") },
    parts.map((part) => h("i", { "data-tone": part, title: label(part), style: { "flex-grow": tokens[part] } })),
  );
}

export const key = (tone, label, title) => h("li", { title }, h("i.swatch", { "data-tone": tone }), label);

export const legend = (tokens) =>
  h(
    "ul.legend",
    Object.entries(PARTS).map(([part, [name, meaning]]) =>
      key(part, [name, tokens && h("b", number(tokens[part]))], meaning),
    ),
  );
