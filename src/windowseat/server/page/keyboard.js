// The keys, and a guard against double presses.

import { openDialog } from "./dialogs.js";
import { stops } from "./dom.js";
import { goBack, tabs } from "./router.js";

function move(by) {
  const all = stops();
  const at = all.indexOf(document.activeElement.closest("[data-stop]"));
  all[Math.max(Math.min(at + by, all.length - 1), 0)]?.focus();
}

function search() {
  const field = document.querySelector("[type=search]");
  if (field) return field.focus();
  addEventListener("shown", () => document.querySelector("[type=search]")?.focus(), { once: true });
  location.hash = "#/memory";
}

const KEYS = {
  ...Object.fromEntries(tabs.map((tab, at) => [`Digit${at + 1}`, () => tab.click()])),
  KeyJ: () => move(1),
  KeyK: () => move(-1),
  Escape: goBack,
  "/": search,
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || openDialog()) return;
  if (event.target.matches("input")) return void (event.key === "Escape" && event.target.blur());
  const action = KEYS[event.key] ?? KEYS[event.code]; // by code, so that a Korean layout works too
  if (action) event.preventDefault();
  action?.();
});

// A double click's second half would land on whatever its first has put there, such as a dialog's Erase.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("dialog, main button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
