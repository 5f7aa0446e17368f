// What is remembered of the user, or by one of their agents.

import { chooseButton } from "./access.js";
import { baseUrl, call, known } from "./api.js";
import { addPin, erase } from "./changes.js";
import { toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { sections, sectionPages } from "./entries.js";
import { empty, heading } from "./parts.js";
import { searchBar } from "./search.js";
import { exportAll, importFile } from "./transfer.js";

export async function memoryView(element, agent) {
  if (!known.user) return void fill(element, heading("Memory", "What is remembered of a user."), nobody());
  const owner = { user: known.user, agent: known.agent || agent };
  const [agents, results, pages] = [h("nav.actions.agents", { "aria-label": "Agents" }), h(".stack"), sectionPages()];
  let overview = { stamp: "" };
  let asked = null; // gives the results of a search or a question, in place of the lists

  async function draw() {
    const mine = asked;
    const drawn = await (mine?.() ??
      sections((name) => overview.lists[name]?.map((item) => ({ ...item, owner })), pages));
    if (mine === asked) fill(results, drawn);
  }
  function onAsked(giveResults) {
    asked = giveResults;
    draw().catch((error) => toast(error.message));
  }

  const button = (selector, label, action) => h(selector, { onclick: () => action(owner, overview.agents) }, label);
  const buttons = h(
    ".actions",
    button("button.primary", "Add a pin", addPin),
    button("button", "Export", exportAll),
    button("button", "Import", importFile),
    button("button.danger", "Erase all", erase),
  );
  const lead = `What ${owner.agent || "Windowseat"} remembers of ${owner.user}. A change shows in the next request.`;
  fill(element, heading("Memory", lead, buttons), agents, searchBar(owner, onAsked), results);
  return async () => {
    const news = await call("overview", { owner, query: { seen: overview.stamp } });
    if (!news) return;
    overview = news;
    fill(agents, news.agents.length > 0 && agentTabs(news.agents, owner.agent));
    await draw();
  };
}

function agentTabs(agents, current) {
  const link = (agent) => ({
    href: `#/memory/${encodeURIComponent(agent)}`,
    "data-key": agent,
    "aria-current": agent === current,
  });
  return [
    h("span", "Each agent has its own:"),
    ["", ...agents].map((agent) => h("a.button", link(agent), agent || "No agent")),
  ];
}

const nobody = () =>
  empty(
    "Memory belongs to a user",
    h(
      "p",
      "A request that names no user is not remembered. Put a name in the client’s base URL, or start with --user NAME.",
    ),
    h("dl.addresses", h("dt", "Base URL"), h("dd", baseUrl("NAME", ""))),
    chooseButton("button.primary"),
  );
