// A word on each term that the page uses.

import { h } from "./dom.js";

/** The parts of a window, in their order in the bar. */
export const PARTS = {
  system: ["System", "The client’s system prompt."],
  memory: ["Memory", "Pins, and a timeline of what the user told of their life."],
  notes: ["Notes", "Sentences quoted from turns that no longer fit."],
  tools: ["Tools", "The descriptions of the tools that the model may call."],
  turns: ["Turns", "The recent messages, word for word."],
  recall: ["Recall", "Passages that were looked up for this one message."],
  reserve: ["Reserve", "Room that is kept for the reply."],
  free: ["Free", "What is left of the window."],
};

const TERMS = [
  ["Window", "The most tokens that the model can hold: the prompt and the reply together."],
  [
    "Prefix",
    "The start of the prompt. While it holds still, the server has it in its cache and need not read it again.",
  ],
  [
    "Epoch",
    "A run of turns with one prefix. It ends at a compaction, when older turns are condensed into notes, or when something in the prefix changes.",
  ],
  [
    "Read afresh",
    "The tokens from the first that differs from this chat’s last prompt. The server must read those before it can answer, unless it did so while idle.",
  ],
  ["Try", "A regenerated or edited turn has several."],
];

export const glossary = () =>
  h(
    "details.card.terms",
    h("summary", { "data-stop": true }, "What the terms mean"),
    h(
      "dl",
      [...TERMS, ...Object.values(PARTS)].map(([term, meaning]) => h("", h("dt", term), " ", h("dd", meaning))),
    ),
  );
