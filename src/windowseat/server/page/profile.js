// What the memory page opens on: the people of a life, and beside them what is pinned, open, coming or hidden.

import { forget, wipeSecrets } from "./changes.js";
import { h } from "./dom.js";
import { entries, list } from "./entries.js";
import { count } from "./format.js";
import { empty, pagesOf } from "./parts.js";
import { save } from "./transfer.js";

const BELOW = {
  relationship: { title: "Relationship", lead: "What you have said of your bond with this agent." },
  news: { title: "News", lead: "What else you have told of your life, newest first." },
  older_plans: { title: "Older plans", lead: "Told over a month ago, so they may have passed." },
  notes: { title: "Notes", lead: "They stand in for the latest chats once those leave the window.", hasKinds: true },
  chats: { title: "Chats", lead: "Forgetting one takes its messages, and what was learned from them." },
};
const BESIDE = {
  pins: { title: "Pins", lead: "Always in the prompt.", none: "Say “Remember that …” in a chat, or pin a fact." },
  todos: { title: "Open todos", none: "Nothing is left to do, as far as you have said." },
  plans: { title: "Coming plans", none: "You have told of none in the last month." },
  set_aside: {
    title: "Set aside",
    lead: "You asked to forget it, or it may echo something forgotten. It is in no prompt.",
    marks: { is_set_aside: true },
  },
  secrets: {
    title: "Masked secrets",
    lead: "Passwords, keys and card numbers are masked before they are stored. Only a pin can hold one.",
    marks: { is_secret: true },
  },
};

/** Returns what draws the lists. It remembers how far each is unfolded. */
export function profileOf(owner) {
  const unfolded = {};
  const pages = (key, first) => (unfolded[key] ??= pagesOf(50, first));
  const own = (items, marks) => items.map((item) => ({ ...item, ...marks, owner }));
  const action = (label, onclick) => h("button.link", { onclick }, label);

  const person = ({ title, topics }) =>
    h(
      "section.card.person",
      { "aria-label": title, "data-key": title },
      h("h2", title),
      topics.map((topic) =>
        h(
          ".topic",
          { "data-key": topic.title },
          h("h3", topic.title),
          entries(own(topic.facts), pages(`${title} ${topic.title}`, 12)),
        ),
      ),
    );

  return (all, unmasked) => {
    const isMasked = ({ text }) => all.secrets.some((secret) => secret.text === text);
    const lists = { ...all, news: all.news.filter((item) => !isMasked(item)) }; // it has its own place
    const extras = {
      notes: action("Export notes", () => save("notes.json", JSON.stringify(lists.notes, null, 2))),
      set_aside: action("Forget all", () => forget({ owner, id: "set-aside" })),
    };
    const cards = (sections) =>
      Object.entries(sections).map(([name, section]) =>
        list({ ...section, extra: extras[name], pages: pages(name, 6) }, own(lists[name], section.marks)),
      );
    const people = lists.people.length
      ? lists.people.map(person)
      : empty("No facts yet", h("p", "They come from sentences such as “I live in Busan.” You can add one, too."));
    return [
      unmasked > 0 &&
        h(
          "p.warnings",
          `An earlier release stored secrets in ${count(unmasked, "place")}. They are still in the file. `,
          action("Mask them there", () => wipeSecrets(owner)),
        ),
      h(
        ".life",
        h("section.stack", { "aria-label": "Facts" }, people),
        h("aside.stack", cards(BESIDE)),
        h(".stack", cards(BELOW)),
      ),
    ];
  };
}
