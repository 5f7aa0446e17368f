// The window as a stacked bar.

import { h, number } from "./dom.js";

const PARTS = Object.entries({
  system: "System",
  memory: "Memory",
  notes: "Notes",
  tools: "Tools",
  turns: "Turns",
  recall: "Recall",
  reserve: "Reserve",
  free: "Free",
});

export function bar(tokens) {
  const parts = PARTS.filter(([part]) => tokens[part] > 0);
  const label = ([part, name]) => `${name} ${number(tokens[part])}`;
  return h(
    ".bar",
    { role: "img", "aria-label": parts.map(label).join(", ") },
    parts.map((part) => h("i", { "data-tone": part[0], title: label(part), style: { "flex-grow": tokens[part[0]] } })),
  );
}

export const key = (tone, ...label) => h("li", h("i.swatch", { "data-tone": tone }), label);

export const legend = (tokens) =>
  h("ul.legend", PARTS.map(([part, name]) => key(part, name, tokens && h("b", number(tokens[part])))));
