// Why each remembered statement is in a request's prompt.

import { h } from "./dom.js";
import { share } from "./format.js";
import { showQuoted } from "./message.js";
import { card, chip, paged, pagesOf } from "./parts.js";

const IN_TIMELINE = {
  pin: "It is pinned, so it is in every prompt.",
  fact: "It reads as a lasting fact.",
  todo: "It reads as something to do.",
  plan: "It reads as a plan.",
  news: "It tells of the user’s life.",
  relationship: "It tells of the bond with this agent.",
};

const CAME_AS = {
  frame: "It is the frame of another statement, which would mislead without it.",
  later: "It is a later word on another statement, which may no longer hold.",
};

const ofMemory = ({ id, kind, text, value, came_as }) => ({
  id,
  text,
  section: "timeline",
  tone: "memory",
  why: CAME_AS[came_as] ?? [IN_TIMELINE[kind], kind !== "pin" && ` Its value is ${value.toFixed(2)}.`],
});

const ofPassage = ({ score, came_as, ...passage }) => ({
  ...passage,
  section: "recalled",
  tone: "recall",
  why: CAME_AS[came_as] ?? `Found for this message, with a chance of ${share(score, 1)} to help.`,
});

const ofNote = ({ kind, rule, later, text, sources }) => ({
  text,
  sources,
  section: "note",
  tone: "notes",
  why: [
    `Its turn left the window, and it reads as ${rule ? "a rule" : kind === "event" ? "an event" : `a ${kind}`}.`,
    later.length > 0 && " What was said of it later comes along.",
  ],
});

export function reasonsCard(row, { recalled, memory, notes }) {
  const reasons = [...recalled.map(ofPassage), ...memory.map(ofMemory), ...notes.map(ofNote)];
  const draw = ({ id, sources, text, section, tone, why }) =>
    h(
      "button.quote.reason",
      { onclick: () => showQuoted(row, { id, sources, quotes: [text] }) },
      chip(section, tone),
      h("", h("span", text), h("small", why)),
    );
  return reasons.length > 0 && card("Why each statement was chosen", paged(reasons, draw, pagesOf(30, 6)));
}
