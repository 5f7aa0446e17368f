// What is remembered of the user, or by one of their agents.

import { chooseButton } from "./access.js";
import { baseUrl, call, known } from "./api.js";
import { addPin, erase } from "./changes.js";
import { toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { SECTIONS, section } from "./entries.js";
import { count, listed } from "./format.js";
import { empty, heading, pagesOf } from "./parts.js";
import { recallResults } from "./recall.js";
import { exportAll, importFile } from "./transfer.js";

const TYPING_MS = 200;
const MESSAGES_AT_ONCE = 50;

export async function memoryView(element, agent) {
  if (!known.user) return void fill(element, heading("Memory", "What is remembered of a user."), nobody());
  const owner = { user: known.user, agent: known.agent || agent };
  const pages = Object.fromEntries(Object.keys(SECTIONS).map((name) => [name, pagesOf(name === "messages" ? Infinity : 30)]));
  const [agents, results] = [h("nav.actions.agents", { "aria-label": "Agents" }), h(".stack")];
  let overview = { stamp: "" };
  let asked = null; // what gives the results of a search or a question, in place of the lists
  let timer;

  async function draw() {
    const mine = asked;
    const lists = () => Object.entries(overview.lists).map(([name, items]) => [name, items.map((item) => ({ ...item, owner }))]);
    const drawn = await (mine?.() ?? sections(Object.fromEntries(lists()), pages));
    if (mine === asked) fill(results, drawn);
  }
  function show(question) {
    asked = question;
    draw().catch((error) => toast(error.message));
  }
  function showMatches(query, limit) {
    show(query && (() => matches(owner, query, limit, pages, () => showMatches(query, limit + MESSAGES_AT_ONCE))));
  }

  const search = h("input", { type: "search", placeholder: "Search memory", "aria-label": "Search memory", autocomplete: "off" });
  const question = h("input", { placeholder: "Ask, to see what is recalled", "aria-label": "A question", autocomplete: "off" });
  search.oninput = () => {
    question.value = "";
    clearTimeout(timer);
    timer = setTimeout(() => showMatches(search.value.trim() || null, MESSAGES_AT_ONCE), TYPING_MS);
  };
  question.oninput = () => question.value || search.value || show(null);
  function onsubmit(event) {
    event.preventDefault();
    const text = question.value.trim();
    search.value = "";
    show(text ? () => recallResults(owner, text) : null);
  }

  const button = (selector, label, action) => h(selector, { onclick: () => action(owner, overview.agents) }, label);
  const buttons = [button("button.primary", "Add a pin", addPin), button("button", "Export", exportAll), button("button", "Import", importFile), button("button.danger", "Erase all", erase)];
  fill(
    element,
    heading("Memory", `What ${owner.agent || "Windowseat"} remembers of ${owner.user}. A change shows in the next request.`, h(".actions", buttons)),
    agents,
    h(".asking", search, h("form.inline", { onsubmit }, question, h("button", "Recall"))),
    results,
  );
  return async () => {
    const news = await call("overview", { owner, query: { seen: overview.stamp } });
    if (!news) return;
    overview = news;
    fill(agents, news.agents.length > 0 && [h("span", "Each agent has its own:"), ["", ...news.agents].map((name) => agentLink(name, owner))]);
    await draw();
  };
}

const agentLink = (agent, owner) =>
  h("a.button", { href: `#/memory/${encodeURIComponent(agent)}`, "data-key": agent, "aria-current": agent === owner.agent }, agent || "No agent");

const sections = (lists, pages, isSearch) =>
  Object.keys(SECTIONS).map((name) => lists[name] && section(name, lists[name], pages[name], isSearch));

async function matches(owner, query, limit, pages, showMore) {
  const found = await call("matches", { owner, query: { q: query, limit } });
  const of = (name) =>
    found.flatMap(({ agent, lists }) => (lists[name] ?? []).map((item) => ({ ...item, owner: { ...owner, agent }, isElsewhere: agent !== owner.agent })));
  const lists = Object.fromEntries(Object.keys(SECTIONS).map((name) => [name, of(name)]));
  const [total, hasMore] = [Object.values(lists).flat().length, found.some((scope) => scope.has_more)];
  const covered = listed(found.map(({ agent }) => (agent ? `the agent ${agent}` : `${owner.user}’s chats without an agent`)));
  return [
    h("p.fine", { role: "status" }, `${count(total, "match", "matches")} in ${covered}. ${hasMore ? "There are more messages." : "That is all."}`),
    total ? sections(lists, pages, true) : empty("Nothing matches", h("p", "Try other words, or fewer.")),
    hasMore && h("button.more", { onclick: showMore, "data-stop": true }, "Show more messages"),
  ];
}

const nobody = () =>
  empty(
    "Memory belongs to a user",
    h("p", "A request that names no user is not remembered. Put a name in the client’s base URL, or start with --user NAME."),
    h("dl.addresses", h("dt", "Base URL"), h("dd", baseUrl("NAME", ""))),
    chooseButton("button.primary"),
  );
