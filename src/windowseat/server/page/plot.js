// Columns in two lanes: tokens above, and seconds below.

import { fill, h } from "./dom.js";
import { number, seconds } from "./format.js";

export const column = (tone, part, whole, ...inner) =>
  h("i.column", { "data-tone": tone, style: { height: `${(100 * part) / whole}%` } }, inner);

/** Each point has its `columns` of at `most` tokens, a `wait`, a `description`, and may have `tick`, `href`, `isEdge`. */
export function plot(points, { keys, most, unit }) {
  const slowest = Math.max(...points.map((point) => point.wait), 0.01);
  const readOut = (text) => (event) => fill(event.target.closest("figure").querySelector("output"), text);
  const draw = ({ columns, wait, description, tick, href, isEdge }) =>
    h(
      isEdge ? "a.turn.edge" : "a.turn",
      { href, role: !href && "img", tabindex: -1, "aria-label": description, onpointerenter: readOut(description) },
      h("", columns),
      h("", column("tools", wait, slowest)),
      h("small", tick),
    );
  const ticks = (...values) =>
    h(
      "",
      values.map((value) => h("span", value)),
    );
  return h(
    "figure",
    h("figcaption", h("ul.legend", keys), h("output", points.at(-1).description)),
    h(
      ".plot",
      h(".axis", ticks(number(most), number(Math.round(most / 2)), 0), ticks(seconds(slowest), 0), h("small", unit)),
      h(".turns", points.map(draw)),
    ),
  );
}
