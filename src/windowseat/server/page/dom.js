// Builds the page. Text only ever becomes a text node, and the security policy forbids any other way.

/** `h("a.row", {href}, ...children)`. The attributes are optional, and false, null and "" are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const { style = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces the children. If a link had the focus, its successor gets it. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.href;
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  if (focused) {
    const links = [...element.querySelectorAll("a:not([tabindex])")];
    links.find((link) => link.href === focused)?.focus({ preventScroll: true });
  }
  return element;
}

const isGiven = (value) => ![false, null, undefined, ""].includes(value);

export const heading = (title, lead, ...beside) => h("header.heading", h("", h("h1", title), h("p", lead)), beside);

export const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", title), children);

export const chip = (text, tone) => h("span.chip", { "data-tone": tone }, text);

export const empty = (title, ...children) =>
  h(".empty", h("img", { src: "page/icon.svg", alt: "", width: 44, height: 44 }), h("h2", title), children);

/** The first `shown.count` items, and a button for more. The count lives outside so that it survives a redraw. */
export function paged(items, draw, shown) {
  const [list, step] = [h(".list"), shown.count];
  const rest = () => items.length - shown.count;
  const label = () => `Show ${number(Math.min(step, rest()))} more`;
  const more = h("button.more", { onclick: showMore }, label());
  function showMore() {
    more.before(...items.slice(shown.count, (shown.count += step)).map(draw));
    if (rest() > 0) fill(more, label());
    else more.remove();
  }
  return fill(list, items.slice(0, step).map(draw), rest() > 0 && more);
}

export const number = (value) => value.toLocaleString("en");

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export const span = (first, last) => (first === last ? `message ${first}` : `messages ${first}–${last}`);

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const seconds = (value) => (value == null ? "–" : `${value.toFixed(value < 10 ? 2 : 1)} s`);

export const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hour12: false });

export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
