// One entry of memory, and a list of them. Each entry carries its `owner`.

import { correct, forget, pin, restore, unlink, unpin } from "./changes.js";
import { h } from "./dom.js";
import { count, day, number } from "./format.js";
import { showSource } from "./message.js";
import { chip, marked, paged } from "./parts.js";

/** A card of entries. One that has no `none` to say shows only when it has something. */
export const list = ({ title, lead, none, extra, pages, hasKinds }, items) =>
  (items.length > 0 || none) &&
  h(
    "section.card.memories",
    { "aria-label": title, "data-key": title },
    h("header", h("h2", title), items.length > 0 && [chip(number(items.length)), extra], h("p", lead)),
    items.length ? entries(items, pages, hasKinds) : h("p.none", none),
  );

export const entries = (items, pages, hasKinds) => paged(items, (item) => entry(item, hasKinds), pages, keyOf);

/** A fact keeps its key when it is pinned, so the focus goes with it. A note has no id of its own. */
const keyOf = (item) => `${item.owner.agent} ${item.fact ?? item.statement ?? item.id ?? item.statements}`;

function actionsOn(item) {
  if (item.is_set_aside) return { Restore: restore };
  if (item.kind === "pin") return { Unpin: unpin, Correct: correct };
  if (item.is_secret || item.is_abandoned || "opening" in item || item.source?.speaker === "tool") return {};
  return item.kind === "message" ? { Pin: pin } : { Pin: pin, Correct: correct };
}

function entry(item, hasKind) {
  const { owner, marks, frame = [], history = [] } = item;
  const button = (selector, label, action) => h(selector, { onclick: () => action(item) }, label);
  const framing = ({ source, text }) => h(".text.beside", `${speakerOf(source)}: `, h("q", marked(text, marks)));
  const buttons = Object.entries(actionsOn(item)).map(([label, action]) => button("button.link", label, action));
  return h(
    "article.memory",
    { "data-stop": true, "data-key": keyOf(item), tabindex: -1 },
    frame.filter((part) => !part.follows).map(framing),
    h(".text", marked(item.text ?? item.opening, marks)),
    frame.filter((part) => part.follows).map(framing),
    h(
      "small",
      chips(item, hasKind),
      details(item),
      h("span.doings", buttons, button("button.link.danger", "Forget", forget)),
    ),
    history.toReversed().map((old) => earlier({ ...old, owner }, marks)),
  );
}

const speakerOf = ({ name, speaker }) => name ?? { user: "You", assistant: "The assistant", tool: "A tool" }[speaker];

/** Only a guess can be wrong. */
const earlier = (old, marks) =>
  h(
    ".text.beside.earlier",
    `${old.corrected ? "Corrected from" : "Earlier"}, ${day(old.time)}: `,
    h("q", marked(old.text, marks)),
    " ",
    sourceButton(old),
    " ",
    !old.corrected &&
      h("button.link", { onclick: () => unlink(old), title: "Cut the link, so that both are listed" }, "Still holds"),
  );

const chips = (item, hasKind) => [
  item.isElsewhere && chip(item.owner.agent, "system"),
  hasKind && item.kind !== "statement" && chip(item.kind, item.kind === "message" ? "" : "memory"),
  hasKind && item.is_set_aside && chip("set aside", "warning"),
  item.is_abandoned && chip("edited away", "warning"),
];

const sourceButton = ({ owner, id, sources, source, text }) =>
  source?.origin !== "manual" &&
  h("button.link", { onclick: () => showSource(owner, id ?? sources[0], [text]) }, "Source");

function details(item) {
  if ("opening" in item)
    return h("span", { title: item.name }, `${day(item.time)} · ${count(item.messages, "message")}`);
  const source = item.source ?? { speaker: item.speaker };
  const isOthers = source.name || source.speaker !== "user";
  const whence = source.origin === "manual" ? "entered by hand" : isOthers && speakerOf(source);
  return [h("span", day(item.time), whence && ` · ${whence}`), sourceButton(item)];
}
