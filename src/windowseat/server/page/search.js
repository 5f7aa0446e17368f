// The two ways to ask memory: a search, and a question whose recall is shown.

import { call } from "./api.js";
import { h } from "./dom.js";
import { sectionPages, sections } from "./entries.js";
import { count, listed } from "./format.js";
import { empty } from "./parts.js";
import { recallResults } from "./recall.js";

const TYPING_MS = 200;
const MESSAGES_AT_ONCE = 50;

/** `onAsked` gets a function that gives the results, or null once nothing is asked. */
export function searchBar(owner, onAsked) {
  const field = (label, more) => h("input", { "aria-label": label, placeholder: label, autocomplete: "off", ...more });
  const search = field("Search memory", { type: "search" });
  const question = field("A question", { placeholder: "Ask, to see what is recalled" });
  let timer;

  function find(query, limit = MESSAGES_AT_ONCE, pages = sectionPages()) {
    const showMore = () => find(query, limit + MESSAGES_AT_ONCE, pages);
    onAsked(query ? () => matches(owner, query, limit, pages, showMore) : null);
  }
  search.oninput = () => {
    question.value = "";
    clearTimeout(timer);
    timer = setTimeout(() => find(search.value.trim()), TYPING_MS);
  };
  question.oninput = () => question.value || search.value || onAsked(null);
  function onsubmit(event) {
    event.preventDefault();
    const text = question.value.trim();
    search.value = "";
    onAsked(text ? () => recallResults(owner, text) : null);
  }
  return h(".asking", search, h("form.inline", { onsubmit }, question, h("button", "Recall")));
}

async function matches(owner, query, limit, pages, showMore) {
  const found = await call("matches", { owner, query: { q: query, limit } });
  const whose = (agent) => ({ owner: { ...owner, agent }, isElsewhere: agent !== owner.agent });
  const itemsOf = (name) =>
    found.flatMap(({ agent, lists }) => (lists[name] ?? []).map((item) => ({ ...item, ...whose(agent) })));
  const total = found.flatMap(({ lists }) => Object.values(lists).flat()).length;
  const hasMore = found.some((scope) => scope.has_more);
  const covered = found.map(({ agent }) => (agent ? `the agent ${agent}` : `${owner.user}’s chats without an agent`));
  const ending = hasMore ? "There are more messages." : "That is all.";
  return [
    h("p.fine", { role: "status" }, `${count(total, "match", "matches")} in ${listed(covered)}. ${ending}`),
    total ? sections(itemsOf, pages, true) : empty("Nothing matches", h("p", "Try other words, or fewer.")),
    hasMore && h("button.more", { onclick: showMore, "data-stop": true }, "Show more messages"),
  ];
}
