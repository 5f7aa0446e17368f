// What opens over the page. There is never more than one dialog.

import { wake } from "./api.js";
import { fill, h } from "./dom.js";

export const openDialog = () => document.querySelector("dialog[open]");

/** Returns the dialog's body. */
function open(title) {
  const body = h(".body", { tabindex: -1 }); // with the focus on it, the keys scroll it
  const close = h("button.quiet.square", { onclick: () => dialog.close(), "aria-label": "Close" }, "✕");
  function onmousedown(event) {
    if (event.target !== dialog) return; // only the backdrop is the dialog's own
    event.preventDefault();
    const isSecondHalf = event.detail > 1; // of the double click that opened it
    if (!isSecondHalf && !dialog.querySelector("input, textarea")) dialog.close();
  }
  const dialog = h(
    "dialog",
    { "aria-label": title, onmousedown, onclose: () => dialog.remove() },
    h("header", h("h2", title), close),
    body,
  );
  openDialog()?.close();
  document.body.append(dialog);
  dialog.showModal();
  body.focus();
  if (!history.state.isDialog) history.pushState({ ...history.state, isDialog: true }, "");
  lastState = history.state;
  return body;
}

// A dialog is a step in the history, so that Back closes only it. Once it is closed, Back passes over that step.
let lastState = history.state;
addEventListener("popstate", ({ state }) => {
  const hasLeftDialog = lastState?.isDialog && !state?.isDialog && state?.step === lastState.step;
  lastState = state;
  if (hasLeftDialog && openDialog()) openDialog().close();
  else if (hasLeftDialog) history.back();
});

/** Opens at once, and shows what `load` gives when it is there. */
export async function showLoaded(title, load) {
  const body = fill(open(title), progress("Loading…"));
  const loaded = await load().catch((error) => h("p.problem", { role: "alert" }, error.message));
  body.replaceChildren(h("", loaded));
  body.querySelector("[autofocus]")?.focus({ preventScroll: true });
  body.querySelector("mark")?.scrollIntoView({ block: "center" });
}

export const progress = (text, share) =>
  h(".progress", { role: "status" }, h("progress", { value: share, "aria-label": text }), h("small", text));

/** A dialog's form. `act` may tell how far it is, and returns a line or an element. If it fails, what was typed stays. */
export function form({ body, lead, verb, doing, isGrave, act }) {
  const outcome = h(".outcome");
  const submit = h(isGrave ? "button.grave" : "button.primary", verb);
  const close = () => element.closest("dialog").close();
  const cancel = h("button", { type: "button", onclick: close, autofocus: isGrave }, "Cancel");
  const tell = (text, share) => fill(outcome, progress(text, share));
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = true; // a disabled button would lose the focus
    cancel.textContent = "Close";
    tell(doing);
    try {
      const news = await act(tell);
      close();
      if (news instanceof Node) open(verb).append(news);
      else toast(news);
    } catch (error) {
      fill(outcome, h("p.problem", { role: "alert" }, error.message));
      if (!element.isConnected) toast(error.message);
      submit.ariaDisabled = null;
    }
    wake();
  }
  const element = h(
    "form",
    { onsubmit, autocomplete: "off" },
    body,
    h("p.fine", lead),
    outcome,
    h(".actions", cancel, submit),
  );
  return element;
}

export const ask = (title, question) => showLoaded(title, async () => form(question));

export function toast(text) {
  const note = h("span", text);
  document.querySelector("#toast").replaceChildren(text ? note : "");
  setTimeout(() => note.remove(), 6000);
}
