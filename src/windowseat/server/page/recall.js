// What a question would recall, as the first message of a new chat. No model is called.

import { call } from "./api.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { showSource } from "./message.js";
import { chip, paged, pagesOf } from "./parts.js";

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
      h(
        "",
        h(".text", text),
        h(
          "small",
          kind ? chip(kind, "memory") : h("span", `From ${name || `the ${speaker}`} · ${date}`),
          is_corrected && chip("corrected", "warning"),
          h("button.link", { onclick: () => showSource(owner, id, [text]) }, "Source"),
        ),
      ),
      score !== undefined &&
        h(".scored", h("meter", { value: score, "aria-label": "Score" }), h("span.figure", score.toFixed(3))),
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
    warnings.length > 0 &&
      h(
        ".warnings",
        warnings.map((warning) => h("p", warning)),
      ),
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
