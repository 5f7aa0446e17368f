// Picks the view for the address, and keeps it current.
// A view is an async function that fills an element, and returns what to do when the requests change.

import { known, refresh } from "./api.js";
import { conversationView, conversationsView } from "./conversations.js";
import { askForKey, chooseScope } from "./dialogs.js";
import { empty, fill, h } from "./dom.js";
import { memoryView } from "./memory.js";
import { requestView } from "./request.js";
import { requestsView } from "./requests.js";

const VIEWS = {
  requests: [requestsView, requestView],
  conversations: [conversationsView, conversationView],
  memory: [memoryView, memoryView],
};
const POLL_MS = 1000;
const $ = (selector) => document.querySelector(selector);
const tabs = [...document.querySelectorAll("nav a")];
let current = { update() {} };

function address() {
  const [, name, id] = location.hash.split("/");
  return Object.hasOwn(VIEWS, name) ? [name, id] : ["requests"];
}

async function show() {
  const [name, id] = address();
  const [element, mine] = [h(".view"), (current = { update() {} })];
  const explain = (error) => {
    fill(element, empty("Nothing to show here", h("p", error.message), h("a", { href: "#/requests" }, "All requests")));
  };
  const update = await VIEWS[name][id ? 1 : 0](element, encodeURIComponent(id)).catch(explain);
  if (mine !== current) return;
  mine.update = async () => Promise.resolve(update?.()).catch(explain);
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  $("dialog")?.close();
  fill($("main"), element).focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function poll() {
  try {
    if (await refresh()) current.update();
    fill($("#scope"), h("span", [known.user || "No user", known.agent].filter(Boolean).join(" · ")));
    setStatus("Live", "");
  } catch (error) {
    const isLocked = [401, 403].includes(error.status);
    setStatus(isLocked ? "Locked" : "Offline", error.message);
    if (isLocked && !$("dialog")) askForKey();
  }
}

function setStatus(state, title) {
  const status = $("#status");
  if (status.textContent !== state) Object.assign(fill(status, state), { className: state.toLowerCase(), title });
}

function move(by) {
  const stops = [...document.querySelectorAll("main [data-stop]")].filter((stop) => stop.checkVisibility());
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  stops[Math.max(Math.min(at + by, stops.length - 1), 0)]?.focus();
}

const KEYS = {
  ...Object.fromEntries(tabs.map((tab, at) => [`Digit${at + 1}`, () => tab.click()])),
  KeyJ: () => move(1),
  KeyK: () => move(-1),
  Escape: () => (location.hash = `#/${address()[0]}`),
  "/": () => ($("[type=search]") ? $("[type=search]").focus() : (location.hash = "#/memory/search")),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog")) return;
  if (event.target.matches("input")) return void (event.key === "Escape" && event.target.blur());
  const action = KEYS[event.key] ?? KEYS[event.code]; // by code, so that a Korean layout works too
  if (action) event.preventDefault();
  action?.();
});

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("#theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
};
$("#scope").onclick = chooseScope;
addEventListener("hashchange", show);

await poll();
if (!$("dialog")) await show();
while (true) {
  await new Promise((wake) => setTimeout(wake, POLL_MS));
  if (!document.hidden) await poll();
}
