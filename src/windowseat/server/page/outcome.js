// What became of a request, and why it took as long as it did.

import { known } from "./api.js";
import { key } from "./bar.js";
import { h } from "./dom.js";
import { capital, number, seconds } from "./format.js";
import { card, chip, stat } from "./parts.js";

const STATES = {
  waiting: ["waiting", "system"],
  answering: ["answering", "system"],
  refused: ["refused", "danger"],
  failed: ["failed", "danger"],
  broken: ["broken off", "danger"],
  cancelled: ["cancelled", "warning"],
};
const STAGES = {
  model: "for the server to load the model, or to answer about it",
  recall: "for memory",
  fitting: "for the prompt to be fitted",
  server: "for the server, which may be loading the model, busy with another request or reading the prompt",
};
// The other errors name their remedies, but a server's own words may not.
const SEE_ITS_LOG = "This came from the model server. See its log, then send the request again.";

export const stateChip = ({ state }) => state !== "done" && chip(...STATES[state]);

export const firstToken = (row) =>
  row.state === "waiting" ? `${Math.max(Math.round(known.now - row.time), 0)} s …` : seconds(row.first_token);

/** One sentence on a request that did not simply end. */
export function trouble({ state, stage, error, first_token }) {
  if (state === "waiting") return `Waiting ${STAGES[stage]}.`;
  if (state !== "cancelled") return error?.message;
  return first_token === null
    ? `The client hung up while it waited ${STAGES[stage]}.`
    : "The client hung up before the reply’s end.";
}

export function outcomeCard(row) {
  const { state, error } = row;
  if (!trouble(row)) return null;
  const [name, tone] = STATES[state];
  const facts = [
    error && state !== "broken" && `HTTP ${error.status}`,
    error?.code,
    row.seconds !== null && `after ${seconds(row.seconds)}`,
  ];
  return h(
    "section.verdict",
    { "data-tone": tone, "aria-label": "Outcome" },
    h("header", h("h2", capital(name)), h("small", facts.filter(Boolean).join(" · "))),
    h("p.text", trouble(row)),
    error?.code === "upstream_error" && !error.message.includes("See its log") && h("p", SEE_ITS_LOG),
    ["broken", "cancelled"].includes(state) && h("p", "A reply that does not end is not remembered."),
    error?.needed &&
      h(
        "dl.stats",
        stat("It needs", number(error.needed), "tokens"),
        stat("The window", number(error.window), "tokens"),
        stat("Too many", number(Math.max(error.needed - error.window, 0)), "tokens"),
      ),
  );
}

const SPENT = {
  model: ["Asking about the model", "system"],
  recall: ["Memory", "recall"],
  fitting: ["Fitting", "notes"],
  server: ["Waiting for the server", "tools"],
  reply: ["Writing the reply", "turns"],
  storing: ["Storing", "memory"],
};

/** The whole of an ended request, stage by stage. */
export function secondsCard({ seconds: whole, spent }) {
  if (whole === null || !spent.server) return null;
  const stages = Object.entries(SPENT).filter(([stage]) => stage in spent);
  const part = ([stage, [, tone]]) =>
    h("i", { "data-tone": tone, style: { "flex-grow": (100 * spent[stage]) / whole } });
  const line = ([stage, [name, tone]]) => key(tone, [name, h("b", seconds(spent[stage]))]);
  return card(
    `What its ${seconds(whole)} were spent on`,
    h(".bar", stages.map(part)),
    h("ul.legend.tall", stages.map(line)),
  );
}

const isNoticed = ({ seconds }, at) => at === 0 || seconds >= 0.01;

export function delaysCard(row, delays) {
  const line = ({ cause, why, seconds: spent }) =>
    h(
      ".delay",
      h("b", cause),
      h("span.figure", seconds(spent)),
      h("meter", { value: spent / row.waited, "aria-label": cause }),
      h("small", why),
    );
  return delays.length > 0 && card("Where the wait went", delays.filter(isNoticed).map(line));
}
