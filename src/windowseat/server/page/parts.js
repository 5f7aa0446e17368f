// The parts that all views are made of.

import { fill, h } from "./dom.js";
import { number } from "./format.js";

export const heading = (title, lead, ...beside) => h("header.heading", h("", h("h1", title), h("p", lead)), beside);

export const card = (title, ...children) =>
  h("section.card", { "aria-label": title, "data-key": title }, h("h2", title), children);

export const chip = (text, tone) => h("span.chip", { "data-tone": tone }, text);

export const stat = (label, value, detail) => h(".stat", h("dt", label), h("dd", h("b", value), h("small", detail)));

export const empty = (title, ...children) =>
  h(".empty", h("img", { src: "page/icon.svg", alt: "", width: 44, height: 44 }), h("h2", title), children);

export const warningsOf = (texts = []) =>
  texts.length > 0 &&
  h(
    ".warnings",
    texts.map((text) => h("p", text)),
  );

/** What `paged` remembers of one list. A view holds it, so that it outlasts a redraw. */
export const pagesOf = (step, shown = step) => ({ step, shown });

/** The first items, and a button for more. New items never push the one with the focus out. */
export function paged(items, draw, pages, keyOf = (item) => item.id) {
  const focused = document.activeElement.closest("[data-key]")?.dataset.key;
  pages.shown = Math.max(pages.shown, items.findIndex((item) => focused && keyOf(item) === focused) + 1);
  function showMore({ currentTarget: { parentNode: list } }) {
    const first = pages.shown;
    pages.shown += pages.step;
    const added = fill(list, entries()).children[first];
    (added.matches("[data-stop], a, button") ? added : list.querySelector(".more"))?.focus({ preventScroll: true });
  }
  function entries() {
    const next = Math.min(pages.step, items.length - pages.shown);
    const more = next > 0 && h("button.more", { onclick: showMore, "data-stop": true }, `Show ${number(next)} more`);
    return [items.slice(0, pages.shown).map((item) => draw(item)), more];
  }
  return h(".list", entries());
}

/** A text with each of the quotes marked, whatever its case and white space. */
export function marked(text, quotes = []) {
  if (!quotes.length) return text;
  const longestFirst = quotes.toSorted((a, b) => b.length - a.length);
  const patterns = longestFirst.map((quote) => quote.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
  return text.split(new RegExp(`(${patterns.join("|")})`, "i")).map((piece, at) => (at % 2 ? h("mark", piece) : piece));
}
