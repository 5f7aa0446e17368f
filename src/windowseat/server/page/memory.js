// What is remembered of the user, or by one of their agents.

import { chooseButton, userLinks } from "./access.js";
import { baseUrl, call, known } from "./api.js";
import { addFact, addPin, erase } from "./changes.js";
import { toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { empty, heading } from "./parts.js";
import { profileOf } from "./profile.js";
import { showTimeline } from "./recall.js";
import { searchBar } from "./search.js";
import { exportAll, importFile } from "./transfer.js";

export async function memoryView(element, agent) {
  if (!known.user) return void fill(element, heading("Memory", "What is remembered of a user."), nobody());
  const owner = { user: known.user, agent: known.agent || agent };
  const [agents, results] = [h("nav.actions.agents", { "aria-label": "Agents" }), h(".stack")];
  const profile = profileOf(owner);
  let overview = { stamp: "" };
  let unmasked; // how many secrets are in the file. Counting reads all of it, so it stops at 0.
  let asked = null; // gives the results of a search or a question, in place of the lists

  async function draw() {
    const mine = asked;
    const isUnknown = agent && !known.agent && !overview.agents.includes(agent);
    const drawn = await (mine?.() ?? (isUnknown ? unknownAgent(agent) : profile(overview.lists, unmasked)));
    if (mine === asked) fill(results, drawn);
  }
  function onAsked(giveResults) {
    asked = giveResults;
    draw().catch((error) => toast(error.message));
  }

  const button = (selector, label, action) => h(selector, { onclick: () => action(owner, overview.agents) }, label);
  const buttons = h(
    ".actions",
    button("button.primary", "Add a fact", addFact),
    button("button", "Add a pin", addPin),
    button("button", "Timeline", showTimeline),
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
    if (unmasked !== 0) unmasked = (await call("memory/secrets", { owner })).length;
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

const unknownAgent = (agent) =>
  empty(`No agent named “${agent}” remembers anything`, h("a", { href: "#/memory" }, "Back to the profile"));

const nobody = () =>
  empty(
    "Memory belongs to a user",
    h(
      "p",
      "A request that names no user is not remembered. Put a name in the client’s base URL, or start with --user NAME.",
    ),
    h("dl.addresses", h("dt", "Base URL"), h("dd", baseUrl("NAME", ""))),
    userLinks("Those who have a memory"),
    chooseButton("button.primary"),
  );
