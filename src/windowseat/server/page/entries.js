// The lists of memory. Each item carries its `owner`.

import { correct, forget, pin, restore, unlink, unpin } from "./changes.js";
import { h } from "./dom.js";
import { count, day, number } from "./format.js";
import { showSource } from "./message.js";
import { chip, marked, paged, pagesOf } from "./parts.js";
import { save } from "./transfer.js";

const ORIGINS = { chat: "From a chat", model: "Picked by the writer model", manual: "Entered directly" };

/** A section without `none` shows only when it has something. */
const SECTIONS = {
  pins: {
    title: "Pins",
    lead: "Always in the prompt.",
    none: "Nothing is pinned. Add a pin, or say “Remember that …” in a chat.",
    actions: { Unpin: unpin, Correct: correct },
  },
  facts: {
    title: "Facts",
    lead: "The user’s own lasting statements, as they probably are now.",
    none: "No facts yet. They come from sentences such as “I live in Busan.”",
    actions: { Pin: pin, Correct: correct },
  },
  relationship: {
    title: "Relationship",
    lead: "What the user has said of their bond with this agent.",
    actions: { Pin: pin, Correct: correct },
  },
  open: { title: "Todos and plans", lead: "Those with no end that is known.", actions: { Pin: pin, Correct: correct } },
  news: { title: "News", lead: "What else the user has told of their life.", actions: { Pin: pin, Correct: correct } },
  set_aside: {
    title: "Set aside",
    lead: "What the user asked in a chat to forget, and what may echo something forgotten. It is in no prompt.",
    actions: { Restore: restore },
  },
  notes: {
    title: "Notes",
    lead: "What stands in for the latest chats once they leave the window.",
    none: "No notes yet. Rules, decisions and todos in a chat become notes.",
    actions: { Pin: pin, Correct: correct },
  },
  chats: {
    title: "Chats",
    lead: "Forgetting one takes its messages, and what was learned from them.",
    none: "No chat is stored.",
    actions: {},
  },
  messages: { title: "Messages", lead: "The best matches first.", actions: { Pin: pin } },
};

/** Messages are paged by the server. */
export const sectionPages = () =>
  Object.fromEntries(Object.keys(SECTIONS).map((name) => [name, pagesOf(name === "messages" ? Infinity : 30)]));

export const sections = (itemsOf, pages, isSearch) =>
  Object.keys(SECTIONS).map((name) => section(name, itemsOf(name) ?? [], pages[name], isSearch));

function section(name, items, pages, isSearch) {
  const { title, lead, none, actions } = SECTIONS[name];
  if (!items.length && (isSearch || !none)) return null;
  const saveNotes = () =>
    save(
      "notes.json",
      JSON.stringify(
        items.map(({ owner, ...note }) => note),
        null,
        2,
      ),
    );
  return h(
    "section.card.memories",
    { "aria-label": title, "data-key": name },
    h(
      "header",
      h("h2", title),
      chip(number(items.length)),
      h("p", lead),
      name === "notes" && items.length > 0 && h("button.link", { onclick: saveNotes }, "Export notes"),
    ),
    items.length ? paged(items, (item) => entry(item, actions), pages, keyOf) : h("p.none", none),
  );
}

/** A fact keeps its key when it is pinned, so the focus goes with it. */
const keyOf = (item) => `${item.owner.agent} ${item.fact ?? item.statement ?? item.id ?? item.statements + item.text}`;

function entry(item, actions) {
  const button = (selector, label, action) => h(selector, { onclick: () => action(item) }, label);
  const buttons = Object.entries(actions).map(([label, action]) => button("button.quiet", label, action));
  return h(
    "article.memory",
    { "data-stop": true, "data-key": keyOf(item), tabindex: -1 },
    h(
      "",
      h(".text", marked(item.text ?? item.opening, item.marks)),
      item.frame?.map((part) => h(".text.successor", `With the ${part.source.speaker}’s: `, h("b", part.text))),
      item.history?.toReversed().map((old) => earlier({ ...old, owner: item.owner })),
      h(
        "small",
        item.isElsewhere && chip(item.owner.agent, "system"),
        item.marks?.length === 0 && chip("related", "recall"),
        details(item),
      ),
    ),
    h(".actions", buttons, button("button.quiet.danger", "Forget", forget)),
  );
}

/** Only a guess can be wrong. */
const earlier = (old) =>
  h(
    ".text.successor",
    `${old.corrected ? "Corrected from" : "Earlier"}, ${day(old.time)}: `,
    h("b", old.text),
    " ",
    !old.corrected && h("button.link", { onclick: () => unlink(old) }, "Still holds"),
  );

/** A note has no id of its own: it is a sentence of its source messages. */
function details(item) {
  if ("opening" in item) return h("span", `${count(item.messages, "message")} · ${day(item.time)} · ${item.name}`);
  const { origin, speaker, name } = item.source ?? { origin: item.by_model ? "model" : "chat", speaker: item.speaker };
  const whence = name ? `From ${name}` : speaker === "user" ? ORIGINS[origin] : `From the ${speaker}`;
  return [
    item.sources && chip(item.kind, "notes"),
    item.fact && chip("fact", "memory"),
    h("span", `${whence} · ${day(item.sources ? item.time * 1000 : item.time)}`),
    origin !== "manual" &&
      h("button.link", { onclick: () => showSource(item.owner, item.id ?? item.sources[0], [item.text]) }, "Source"),
  ];
}
