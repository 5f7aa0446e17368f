// The two ways to ask memory: a search, and a question whose recall is shown.

import { call } from "./api.js";
import { h } from "./dom.js";
import { list } from "./entries.js";
import { count, listed } from "./format.js";
import { empty, pagesOf } from "./parts.js";
import { recallResults } from "./recall.js";

const TYPING_MS = 200;
const MATCHES_AT_ONCE = 50;

/** `onAsked` gets a function that gives the results, or null once nothing is asked. */
export function searchBar(owner, onAsked) {
  const field = (label, more) => h("input", { "aria-label": label, placeholder: label, autocomplete: "off", ...more });
  const search = field("Search memory", { type: "search" });
  const question = field("A question", { placeholder: "Ask, to see what is recalled" });
  let timer;

  function find(query, limit = MATCHES_AT_ONCE) {
    const showMore = () => find(query, limit + MATCHES_AT_ONCE);
    onAsked(query ? () => results(owner, query, limit, showMore) : null);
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

async function results(owner, query, limit, showMore) {
  const { agents, matches, has_more, related } = await call("matches", { owner, query: { q: query, limit } });
  const own = (hit) => ({ ...hit, owner: { ...owner, agent: hit.agent }, isElsewhere: hit.agent !== owner.agent });
  const card = (title, lead, hits) => list({ title, lead, pages: pagesOf(Infinity), hasKinds: true }, hits.map(own));
  const amount = has_more ? `The first ${matches.length} matches` : count(matches.length, "match", "matches");
  const also = agents.length ? ` and in that of the ${agents.length > 1 ? "agents" : "agent"} ${listed(agents)}` : "";
  return [
    h("p.fine", { role: "status" }, `${amount} in this memory${also}.`),
    matches.length
      ? card("Matches", "These very words first, then other forms of them.", matches)
      : empty("Nothing matches", h("p", `Nothing that is stored says “${query}”.`)),
    has_more && h("button.more", { onclick: showMore, "data-stop": true }, "Show more matches"),
    card("Related", "No matches, but they share a word or may be about the same.", related),
  ];
}
