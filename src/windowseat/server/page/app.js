// Asks the server for news every second, and says so when it cannot.

import { chooseScope, keyForm, signOut } from "./access.js";
import { forgetAll, known, refresh } from "./api.js";
import { toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { clock, ownerName } from "./format.js";
import "./keyboard.js";
import { cover, isCovered, show, update } from "./router.js";

const POLL_MS = 1000;
const HEALTH_SECONDS = 5;
const health = { time: 0 }; // when it was last asked for, and what the answer was
const $ = (selector) => document.querySelector(selector);

/** Returns whether to ask again by itself. Each refused key would be a line in the server's log. */
async function poll() {
  const { user, agent } = known;
  try {
    await refresh();
    document.body.classList.remove("stale");
  } catch (error) {
    if ([401, 403].includes(error.status)) return lock(error);
    const age = known.now ? ` What you see is from ${clock(known.now)}.` : "";
    document.body.classList.add("stale");
    setStatus(error.isHung ? "Not answering" : "Offline", `${error.message}${age} This page keeps trying.`);
    return true;
  }
  if (known.now - health.time >= HEALTH_SECONDS) checkHealth();
  showHealth();
  const isAnother = !isCovered() && (known.user !== user || known.agent !== agent);
  if (isAnother) {
    cover();
    toast(`This address now stands for ${ownerName(known) || "no user"}.`);
  }
  isCovered() ? show() : update();
  return true;
}

/** It may take seconds, so no poll waits for it. If it fails, so does the next poll, which says why. */
function checkHealth() {
  health.time = known.now;
  fetch("health", { cache: "no-store" })
    .then((response) => response.json())
    .then(
      (state) => Object.assign(health, state),
      () => {},
    );
}

function showHealth() {
  if (health.upstreams === false)
    setStatus("No model server", "A model server does not answer, so its chats fail. “windowseat doctor” says why.");
  else if (health.store === false)
    setStatus("Not storing", "The store cannot be written. The log of “windowseat serve” says why.");
  else setStatus("Live");
}

function lock(error) {
  forgetAll();
  document.body.classList.remove("stale");
  cover(keyForm(error));
  setStatus("Locked");
  $("main input").select();
  return false;
}

function setStatus(state, trouble) {
  fill($("#status"), state).className = state === "Live" ? "" : "troubled";
  fill($("#trouble"), trouble);
  fill($("#scope"), h("span", [known.user || "No user", known.agent].filter(Boolean).join(" · "))).hidden =
    !known.stamp;
  $("#sign-out").hidden = !sessionStorage.apiKey;
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("#theme").onclick = () => {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
};
$("#scope").onclick = chooseScope;
$("#sign-out").onclick = signOut;

let wakeUp;
addEventListener("wake", () => wakeUp());
document.addEventListener("visibilitychange", () => wakeUp());
while (true) {
  const woken = new Promise((resolve) => (wakeUp = resolve));
  if (!document.hidden && (await poll())) setTimeout(wakeUp, POLL_MS);
  await woken;
}
