// Whose page this is: the key, and the choice of a user.
// The key lasts as long as the tab. A cookie would also ride along on other sites' requests.

import { baseUrl, call, known, wake } from "./api.js";
import { ask } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { empty, paged, pagesOf } from "./parts.js";

/** Stands in for every view, so it cannot be dismissed. */
export function keyForm({ status, message }) {
  const isForbidden = status === 403;
  const problem = isForbidden ? message : sessionStorage.apiKey && "That key is unknown, or it was revoked.";
  if (!isForbidden) delete sessionStorage.apiKey;
  function onsubmit(event) {
    event.preventDefault();
    sessionStorage.apiKey = event.target.elements.key.value.trim();
    wake();
  }
  const key = h("input", {
    name: "key",
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A key has only ASCII letters, digits and signs.",
  });
  return empty(
    isForbidden ? "This page is not open to you" : "This server needs a key",
    h(
      "p",
      "Use the key that your chat client uses. It decides whose requests and memory you see. “windowseat keys create NAME” makes one.",
    ),
    h("form.inline", { onsubmit, autocomplete: "off" }, h("label", "API key", key), h("button.primary", "Sign in")),
    problem && h("p.problem", { role: "alert" }, problem),
    isForbidden && [userLinks("The pages that are open to this key"), chooseButton()],
  );
}

/** Fills itself once the server has answered. */
export function userLinks(title) {
  const element = h("nav.users", { "aria-label": title, "data-key": Math.random() }); // so no older one stays
  const link = (user) => h("a.button", { href: pageOf(user, ""), "aria-current": user === known.user }, user);
  const show = (users) => users.length && fill(element, h("small", title), paged(users, link, pagesOf(30)));
  call("users").then(show, () => {}); // a name can still be typed
  return element;
}

const pageOf = (user, agent) => `${baseUrl(user, agent)}/windowseat/${location.hash.split("/").slice(0, 2).join("/")}`;

export function signOut() {
  delete sessionStorage.apiKey;
  location.reload();
}

export const chooseButton = (selector = "button") => h(selector, { onclick: chooseScope }, "Choose a user");

export function chooseScope() {
  const fits = { pattern: "[^\\/]*", title: "A name in an address can have no slash." };
  const user = h("input", { value: known.user, autofocus: true, ...fits });
  const agent = h("input", { value: known.agent, list: "agents", ...fits });
  const agents = [...new Set(known.rows.map((row) => row.agent))].map((value) => value && h("option", { value }));
  ask("Choose a user", {
    body: [
      userLinks("Those who have a memory"),
      h("label", "User", user),
      h("label", "Agent (optional)", agent),
      h("datalist", { id: "agents" }, agents),
    ],
    lead: "Each user has a page of their own. Leave the name empty for the page of your key, or of requests that name no user.",
    verb: "Open",
    act: () => location.assign(pageOf(user.value.trim(), agent.value.trim())),
  });
}
