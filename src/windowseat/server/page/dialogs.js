// Everything that opens over the page.

import { baseUrl, call, known } from "./api.js";
import { capital, day, fill, h, paged, span } from "./dom.js";
import { messageBody } from "./message.js";

function open(title, ...children) {
  const dialog = h("dialog", { "aria-label": title, closedby: "any", onclose: () => dialog.remove() });
  const close = h("button.quiet.square", { onclick: () => dialog.close(), "aria-label": "Close" }, "✕");
  document.body.append(fill(dialog, h("header", h("h2", title), close), h(".body", children)));
  dialog.showModal();
  return dialog;
}

/** A small form. It stays open, with what was typed, if `act` fails. */
export function ask({ title, lead, body, verb, isGrave, act }) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h(isGrave ? "button.grave" : "button.primary", verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close(), autofocus: isGrave }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act();
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
      submit.disabled = false;
    }
  }
  const dialog = open(title, h("form", { onsubmit, autocomplete: "off" }, body, h("p.fine", lead), problem, h(".actions", cancel, submit)));
}

export function chooseScope() {
  const user = h("input", { value: known.user, autofocus: true, pattern: "[^\\/]*" });
  const agent = h("input", { value: known.agent, list: "agents", pattern: "[^\\/]*" });
  const agents = h("datalist", { id: "agents" }, known.agents.map((value) => h("option", { value })));
  const view = location.hash.split("/").slice(0, 2).join("/");
  ask({
    title: "Choose a user",
    body: [h("label", "User", user), h("label", "Agent (optional)", agent), agents],
    lead: "Each user has a page of their own. Leave the name empty for requests that name no user.",
    verb: "Open",
    act: () => location.assign(`${baseUrl(user.value.trim(), agent.value.trim())}/windowseat/${view}`),
  });
}

/** The key lasts as long as the tab. A cookie would also ride along on other sites' requests. */
export function askForKey() {
  const key = h("input", { type: "password", required: true, autofocus: true, pattern: "\\s*[!-~]+\\s*" });
  ask({
    title: "This server needs a key",
    body: h("label", "API key", key),
    lead: "Use the key that your chat client uses. It decides whose requests and memory you see.",
    verb: "Open",
    async act() {
      sessionStorage.apiKey = key.value.trim();
      await call("inspector/scope");
      location.reload();
    },
  });
}

const message = (role, where, body, isContext) =>
  h(isContext ? "article.piece.context" : "article.piece", { "data-tone": "turns" }, h("header", h("h3", capital(role)), h("span", where)), body);

async function showLoaded(title, loading) {
  const dialog = open(title, await loading.catch((error) => h("p", error.message)));
  dialog.querySelector("mark")?.scrollIntoView({ block: "center" });
}

const given = (row, first, last) => call(`inspector/requests/${row.id}/messages/${first}-${last}`);

const drawGiven = ({ role, sources, pieces }, quotes) =>
  message(role, span(sources[0], sources.at(-1)), messageBody(pieces, quotes));

export function showMessages(row, first, last) {
  const draw = (messages) => paged(messages, (one) => drawGiven(one), { count: 50 });
  return showLoaded(`${capital(span(first, last))}, as the client sent`, given(row, first, last).then(draw));
}

/** A quote's sources are places in its request, or else it has an id in the user's memory. */
export function showSource(row, { id, sources = [], quotes = [] }) {
  async function fromRequest() {
    const found = (await Promise.all(sources.map((at) => given(row, at, at)))).flat();
    return [...new Map(found.map((one) => [one.sources[0], one])).values()].map((one) => drawGiven(one, quotes));
  }
  async function fromMemory() {
    const found = await call(`inspector/sources/${id}?agent=${encodeURIComponent(row.agent)}`);
    return found.map(({ role, text, time, is_source }) =>
      message(role, day(time * 1000), messageBody([{ origin: "text", text }], is_source ? quotes : []), !is_source),
    );
  }
  return showLoaded("Source", sources.length ? fromRequest() : fromMemory());
}

export function toast(text) {
  const note = h("span", text);
  fill(document.querySelector("#toast"), note);
  setTimeout(() => note.remove(), 4000);
}
