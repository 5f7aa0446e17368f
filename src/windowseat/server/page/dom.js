// Builds the page. Text only ever becomes a text node, and the security policy forbids any other way.

const handlers = new WeakMap();
const isGiven = (value) => ![false, null, undefined, ""].includes(value);
const nodes = (children) =>
  children
    .flat(Infinity)
    .filter(isGiven)
    .map((child) => (child instanceof Node ? child : new Text(child)));

/** `h("a.row", {href}, ...children)`. The attributes are optional, and false, null and "" are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const { style = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  const listening = {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) listening[name] = value;
    else if (isGiven(value)) element.setAttribute(name, value);
  }
  handlers.set(Object.assign(element, listening), listening);
  element.append(...nodes(children));
  return element;
}

/**
 * Makes the children look like these. Those that are there already stay, and with them the focus, the selection and
 * what is unfolded. So a handler must find its element through its event, and an entry of a list needs a `data-key`.
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const stop = parent.contains(focused) && focused.closest("[data-stop]");
  const place = stop && stops().indexOf(stop);
  merge(parent, nodes(children));
  if (focused !== document.activeElement) {
    const heir = () =>
      stops().find((other) => other.dataset.key === stop.dataset.key) ?? stops()[place] ?? stops().at(-1);
    (focused.isConnected ? focused : stop && heir())?.focus?.({ preventScroll: true });
  }
  return parent;
}

/** Where the keys j and k halt. */
export const stops = () => [...document.querySelectorAll("main [data-stop]")].filter((stop) => stop.checkVisibility());

const identity = (node) => `${node.nodeName}.${node.classList?.[0]}#${node.dataset?.key}`;

function merge(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const children = wanted.map((node) => updated(spare.get(identity(node))?.shift(), node));
  for (const left of [...spare.values()].flat()) left.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function updated(old, node) {
  if (!old) return node;
  if (old instanceof Text) return old.data === node.data ? old : Object.assign(old, { data: node.data });
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === node.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = node.style.cssText;
    else if (node.hasAttribute(name)) old.setAttribute(name, node.getAttribute(name));
    else old.removeAttribute(name);
  }
  for (const name in { ...handlers.get(old), ...handlers.get(node) }) old[name] = node[name];
  handlers.set(old, handlers.get(node));
  merge(old, [...node.childNodes]);
  return old;
}
