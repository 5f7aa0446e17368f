// What the model would get in a new chat: the timeline, and what a question recalls. No model is called.

import { call } from "./api.js";
import { showLoaded } from "./dialogs.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { showSource } from "./message.js";
import { chip, paged, pagesOf, warningsOf } from "./parts.js";

export const showTimeline = (owner) =>
  showLoaded("The timeline, as the model gets it", async () => {
    const { window, warnings, text } = await call("timeline", { owner });
    const lead = `At the start of a new chat, in a window of ${number(window)} tokens.`;
    return h(
      ".stack",
      h("p.fine", `${lead} A slow server gets less of it, and a hosted model only what it may see.`),
      warningsOf(warnings),
      text ? h(".inset.text.code", text) : h("p", "It is empty so far."),
    );
  });

export async function recallResults(owner, text) {
  const { window, warnings, is_needed, tokens, passages, memory } = await call("recall", {
    owner,
    method: "POST",
    body: { text },
  });
  const entry = ({ id, text, score, is_corrected, kind, name, speaker, date }) =>
    h(
      "article.memory",
      { "data-stop": true, tabindex: -1 },
      h(".text", text),
      h(
        "small",
        kind ? chip(kind, "memory") : h("span", `From ${name || `the ${speaker}`} · ${date}`),
        is_corrected && chip("corrected", "warning"),
        h("button.link", { onclick: () => showSource(owner, id, [text]) }, "Source"),
        score !== undefined &&
          h(".scored", h("meter", { value: score, "aria-label": "Score" }), h("span.figure", score.toFixed(3))),
      ),
    );
  const list = (title, lead, items, none) =>
    (items.length > 0 || none) &&
    h(
      "section.card.memories",
      { "aria-label": title, "data-key": title },
      h("header", h("h2", title), chip(number(items.length)), h("p", lead)),
      items.length ? paged(items, entry, pagesOf(10)) : h("p.none", none),
    );
  const none = is_needed
    ? "Nothing scored high enough."
    : "This message seems to need no recall, so memory would not be searched.";
  return [
    h(
      "p.fine",
      { role: "status" },
      `As the first message of a new chat, in a window of ${number(window)}. No model was called, and the question is not stored.`,
    ),
    warningsOf(warnings),
    list(
      "Would be recalled",
      `About ${count(tokens, "token")}. A score is how likely a passage is to help.`,
      passages.filter((one) => one.is_shown),
      none,
    ),
    list(
      "Found, but left out",
      "No room was left, or the same words are in the prompt.",
      passages.filter((one) => !one.is_shown),
    ),
    list("In the prompt anyway", "Pins and the timeline need no recall.", memory),
  ];
}
