// Picks the view for the address.
// A view is an async function that fills an element, and returns its update, which is called every second.

import { conversationView, conversationsView } from "./conversations.js";
import { openDialog } from "./dialogs.js";
import { fill, h, stops } from "./dom.js";
import { memoryView } from "./memory.js";
import { empty } from "./parts.js";
import { requestView } from "./request.js";
import { requestsView } from "./requests.js";
import { savingsView } from "./savings.js";

const VIEWS = {
  requests: [requestsView, requestView],
  conversations: [conversationsView, conversationView],
  memory: [memoryView, memoryView],
  savings: [savingsView, savingsView],
};
const main = document.querySelector("main");
export const tabs = [...document.querySelectorAll(".top nav a")];
const places = new Map(); // by the step in the history: where the user was when they went on
let current, step;

function address() {
  const [, name, id] = location.hash.split("/");
  return Object.hasOwn(VIEWS, name) ? [name, new URLSearchParams(`id=${id ?? ""}`).get("id")] : ["requests", ""];
}

export async function show() {
  const [name, id] = address();
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  openDialog()?.close();
  current = { start: (element) => VIEWS[name][id ? 1 : 0](element, id) };
  main.ariaBusy = true;
  await update();
}

/** Starts the view, or keeps it current. One that has failed starts over, so it recovers when the server does. */
export async function update() {
  const view = current;
  if (!view || view.isBusy) return;
  view.isBusy = true;
  try {
    await (view.update ? view.update() : start(view));
  } catch (error) {
    const isGone = error.status === 404;
    if (view !== current || (view.update && !error.status)) return; // the page says that it is offline
    view.update = isGone ? () => {} : null;
    const title = isGone ? "No longer here" : "This cannot be shown now";
    const wayOut = h("a", { href: "#/requests", "data-stop": true }, "All requests");
    fill(main, empty(title, h("p", error.message), wayOut));
    main.ariaBusy = null;
  } finally {
    view.isBusy = false;
  }
}

async function start(view) {
  const element = h(".view");
  const update = (await view.start(element)) ?? (() => {});
  await update();
  if (view !== current) return;
  view.update = update;
  const { lasting } = document.activeElement.dataset; // a control that leads from page to page, such as "Next"
  main.replaceChildren(element);
  main.ariaBusy = null;
  const { key, top = 0 } = places.get(step) ?? {};
  const heir = main.querySelector(`[data-lasting="${lasting}"]`) ?? stops().find((at) => key && at.dataset.key === key);
  (heir ?? main).focus({ preventScroll: true });
  scrollTo(0, top);
  dispatchEvent(new Event("shown"));
}

/** Puts something else in place of any view, until `show`. */
export function cover(element) {
  if (current) main.replaceChildren();
  current = null;
  openDialog()?.close();
  fill(main, element);
  main.ariaBusy = null;
}

export const isCovered = () => !current;

/** To the view before, or where there is none, from one thing to the list of them. */
export function goBack() {
  const [name, id] = address();
  if (step > 0) return history.back();
  history.replaceState({ step }, "", `#/${id ? name : "requests"}`);
  if (current) show();
}

function noteStep() {
  places.set(step, { key: document.activeElement.closest("[data-stop]")?.dataset.key, top: scrollY });
  if (!history.state) {
    history.replaceState({ step: (step ?? -1) + 1 }, "");
    places.delete(history.state.step);
  }
  step = history.state.step;
}

history.scrollRestoration = "manual";
noteStep();
addEventListener("hashchange", () => {
  noteStep();
  if (current) show();
});
