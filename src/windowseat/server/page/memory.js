// What is remembered of the user. Every change names its owner.

import { baseUrl, call, known, refresh } from "./api.js";
import { ask, chooseScope, showSource, toast } from "./dialogs.js";
import { chip, count, day, empty, fill, h, heading, number, paged } from "./dom.js";

const SECTIONS = {
  pins: ["Pins", "Always in the prompt.", "Nothing is pinned. Add a pin, or say “Remember that …” in a chat."],
  facts: ["Facts", "The user’s own lasting statements.", "No facts yet. They come from sentences such as “I live in Busan.”"],
  set_aside: ["Set aside", "What the user asked in a chat to forget. It is in no prompt.", "Nothing is set aside."],
  relationship: ["Relationship", "What the user has said of their bond with this agent.", "Nothing yet. The character preset turns this on."],
  notes: ["Notes", "What stands in for the latest chats once they leave the window.", "No notes yet. Rules, decisions and todos in a chat become notes."],
  messages: ["Messages", "Matches in all of this user’s chats."],
};
const ORIGINS = { chat: "From a chat", model: "Picked by the writer model", manual: "Entered directly" };
const ENDS_TRACES = "The requests held so far are cleared too, since they may quote it.";
const TYPING_MS = 200;

export async function memoryView(element, focus) {
  if (!known.user) return void fill(element, heading("Memory", "What is remembered of a user."), nobody());
  const results = h(".sections");
  const search = h("input", { type: "search", placeholder: "Search memory", "aria-label": "Search memory", autocomplete: "off" });
  let all, timer;

  async function load() {
    const [lists, notes] = await Promise.all([call("memory"), call("inspector/notes")]);
    all = { ...lists, notes };
    await draw();
  }
  async function draw() {
    const query = search.value.trim();
    const lists = query ? await matching(all, query) : all;
    if (query !== search.value.trim()) return;
    const sections = Object.entries(lists).filter(([, items]) => !query || items.length);
    const drawn = sections.map(([name, items]) => section(name, items, actions));
    fill(results, drawn.length ? drawn : empty("Nothing matches", h("p", "Try other words, or fewer.")));
  }
  const actions = controls(async (news) => {
    await refresh();
    await load();
    toast(news);
  });
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => draw().catch(complain), TYPING_MS);
  };

  await load();
  const buttons = h(
    ".actions",
    h("button.primary", { onclick: actions.add }, "Add a pin"),
    h("button", { onclick: () => call("memory/export").then((data) => save("memory.json", data), complain) }, "Export"),
    h("button.danger", { onclick: actions.erase }, "Erase all"),
  );
  const agents = known.agents.map((agent) => h("a.button", { href: `${baseUrl(known.user, agent)}/windowseat/#/memory` }, agent));
  fill(
    element,
    heading("Memory", `What ${known.agent || "Windowseat"} remembers of ${known.user}. A change shows in the next request.`, buttons),
    search,
    agents.length > 0 && h(".actions.agents", h("span", "Each agent has its own:"), agents),
    results,
  );
  if (focus === "search") setTimeout(() => search.focus());
  return () => results.contains(document.activeElement) || load();
}

const nobody = () =>
  empty(
    "Memory belongs to a user",
    h("p", "A request that names no user is not remembered. Put a name in the client’s base URL, or start with --user NAME."),
    h("dl.addresses", h("dt", "Base URL"), h("dd", baseUrl("NAME", ""))),
    h("button.primary", { onclick: chooseScope }, "Choose a user"),
  );

const complain = (error) => toast(error.message);

async function matching(all, query) {
  const hits = await call(`memory/search?limit=50&q=${encodeURIComponent(query)}`);
  const [ids, words] = [new Set(hits.map((hit) => hit.id)), query.toLowerCase().split(/\s+/)];
  const matches = (item) => ids.has(item.id) || words.every((word) => item.text.toLowerCase().includes(word));
  const lists = Object.entries(all).map(([name, items]) => [name, items.filter(matches)]);
  return { ...Object.fromEntries(lists), messages: hits.filter((hit) => hit.kind === "message") };
}

function section(name, items, actions) {
  const [title, lead, whenEmpty] = SECTIONS[name];
  const exported = name === "notes" && items.length > 0 && h("button.link", { onclick: () => save("notes.json", items) }, "Export notes");
  return h(
    "section.card.memories",
    { "aria-label": title },
    h("header", h("h2", title), chip(number(items.length)), h("p", lead), exported),
    items.length ? paged(items, (item) => entry(item, actions, name === "set_aside"), { count: 30 }) : h("p.none", whenEmpty),
  );
}

/** A note has no id of its own: it is a sentence of its source messages. */
const isNote = (item) => "sources" in item;

/** What to forget: a pinned fact's own id, and of a message only the statements that are shown. */
const idsOf = (item) => item.statements ?? [item.fact ?? item.statement ?? item.id];

function entry(item, actions, isAside) {
  const [origin, speaker] = isNote(item) ? [item.by_model ? "model" : "chat", item.speaker] : [item.source.origin, item.source.speaker];
  const source = () => showSource(known, { id: item.id ?? item.sources[0], quotes: [item.text] });
  const button = (selector, label, action) => h(selector, { onclick: () => action(item) }, label);
  return h(
    "article.memory",
    { "data-stop": true, tabindex: -1 },
    h(
      "",
      h(".text", item.text),
      h(
        "small",
        isNote(item) && chip(item.kind, "notes"),
        h("span", `${speaker === "user" ? ORIGINS[origin] : `From the ${speaker}`} · ${day(isNote(item) ? item.time * 1000 : item.time)}`),
        origin !== "manual" && button("button.link", "Source", source),
      ),
    ),
    h(
      ".actions",
      isAside && button("button.quiet", "Restore", actions.restore),
      !isAside && (item.kind === "pin" ? button("button.quiet", "Unpin", actions.unpin) : button("button.quiet", "Pin", actions.pin)),
      !isAside && item.kind !== "message" && button("button.quiet", "Correct", actions.correct),
      button("button.quiet.danger", "Forget", actions.forget),
    ),
  );
}

function controls(done) {
  const owner = new URLSearchParams({ user: known.user, agent: known.agent });
  const change = (path, ...rest) => call(`inspector/${path}?${owner}`, ...rest);
  const pin = (text) => change("memory/pins", "POST", { text });
  async function forget(item) {
    let messages = 0;
    for (const id of idsOf(item)) messages += (await change(`memory/${id}`, "DELETE")).messages;
    return messages ? `Forgotten, in ${count(messages, "message")}` : "Forgotten";
  }
  function write(title, lead, verb, text, act) {
    const field = h("textarea", { rows: 3, required: true, autofocus: true, "aria-label": "Text" }, text);
    ask({ title, lead, verb, body: field, act: () => act(field.value) });
  }
  return {
    add: () => write("Add a pin", "A pin is in every prompt.", "Pin", "", (text) => pin(text).then(() => done("Pinned"))),
    pin: (item) => pin(item.text).then(() => done("Pinned")).catch(complain),
    unpin: (item) => change(`memory/pins/${item.id}`, "DELETE").then(() => done("Unpinned")).catch(complain),
    restore: (item) => change(`memory/${item.id}/restore`, "POST").then(() => done("Restored")).catch(complain),
    correct(item) {
      const lead = isNote(item)
        ? "Your wording is pinned. The note’s own statement is forgotten."
        : "The old wording stays in the history, marked as no longer true.";
      write("Correct this", `${lead} ${ENDS_TRACES}`, "Save", item.text, async (text) => {
        if (isNote(item)) await pin(text).then(() => forget(item));
        else await change(`memory/${item.id}`, "PUT", { text });
        await done("Corrected");
      });
    },
    async forget(item) {
      const going = await Promise.all(idsOf(item).map((id) => change(`memory/${id}/preview`))).catch(complain);
      if (!going) return;
      ask({
        title: "Forget this?",
        body: h("", going.flat().map((part) => h("blockquote.text", chip(part.kind === "message" ? part.source.speaker : part.kind), " ", part.text))),
        lead: `All of this is wiped for good, and nothing else. ${ENDS_TRACES}`,
        verb: "Forget",
        isGrave: true,
        act: () => forget(item).then(done),
      });
    },
    erase: () =>
      ask({
        title: "Erase everything?",
        body: h("p", `Every message, fact and pin of ${known.user} ${known.agent ? `with ${known.agent}` : "and of their agents"} goes.`),
        lead: "This cannot be undone. Export first if you want a copy.",
        verb: "Erase",
        isGrave: true,
        act: () => change("memory", "DELETE").then(() => done("Erased")),
      }),
  };
}

function save(name, data) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(data, null, 2)], { type: "application/json" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
