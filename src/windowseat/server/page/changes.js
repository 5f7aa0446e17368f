// The changes to memory. Each names its owner: the one who was shown when it was asked for.

import { call, wake } from "./api.js";
import { ask, form, showLoaded, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { count, listed, ownerName } from "./format.js";
import { chip, paged, pagesOf } from "./parts.js";

const ENDS_TRACES = "The requests held so far are cleared too, since they may quote it.";

const change = (owner, method, path, body) => call(`memory${path}`, { owner, method, body });

const atOnce = (changing, news) =>
  changing
    .then(
      () => news,
      (error) => error.message,
    )
    .then(toast)
    .then(wake);

/** A fact by its own id, and of a message only the statements that are shown. A note may have several. */
const idsOf = (item) => item.statements ?? [item.fact ?? item.statement ?? item.id];

export const pin = (item) => atOnce(change(item.owner, "POST", `/${idsOf(item)[0]}/pin`), "Pinned");

export const unpin = ({ owner, id, fact }) =>
  atOnce(change(owner, "DELETE", `/pins/${id}`), fact ? "Unpinned. The fact stays." : "Unpinned");

export const restore = ({ owner, id }) => atOnce(change(owner, "POST", `/${id}/restore`), "Restored");

export const unlink = ({ owner, id }) => atOnce(change(owner, "POST", `/${id}/unlink`), "Both hold now");

export const wipeSecrets = (owner) => atOnce(change(owner, "DELETE", "/secrets"), "They are masked in the file");

function write(title, lead, verb, text, act) {
  const field = h("textarea", { rows: 3, required: true, autofocus: true, "aria-label": "Text" }, text);
  ask(title, { lead, verb, doing: "Saving…", body: field, act: () => act(field.value) });
}

export const addFact = (owner) =>
  write("Add a fact", "As you would say it in a chat, such as “My sister Clara lives in Porto.”", "Add", "", (text) =>
    change(owner, "POST", "/facts", { text }).then(() => "Added"),
  );

export const addPin = (owner) =>
  write("Add a pin", "A pin is in every prompt, however short the room is.", "Pin", "", (text) =>
    change(owner, "POST", "/pins", { text }).then(() => "Pinned"),
  );

export function correct(item) {
  const isNote = !item.id;
  const lead = isNote
    ? "Your wording is pinned. The note’s own statement stays in its history, marked as no longer true."
    : "The old wording stays in the history, marked as no longer true.";
  write("Correct this", `${lead} ${ENDS_TRACES}`, "Save", item.text, async (text) => {
    if (text.trim() === item.text) return "Nothing was changed";
    await change(item.owner, "PUT", `/${item.id ?? item.statements[0]}`, { text });
    return "Corrected";
  });
}

async function wipe(item) {
  let messages = 0;
  for (const id of idsOf(item)) messages += (await change(item.owner, "DELETE", `/${id}`)).messages;
  return messages ? `Forgotten, in ${count(messages, "message")}` : "Forgotten";
}

export const forget = (item) =>
  showLoaded("Forget this?", async () => {
    const previews = await Promise.all(idsOf(item).map((id) => change(item.owner, "GET", `/${id}/preview`)));
    const going = [...new Map(previews.flat().map((part) => [part.statement ?? part.id, part])).values()];
    const quote = ({ kind, source, text }) =>
      h(
        "blockquote.text",
        chip(kind === "message" || kind === "statement" ? `said by the ${source.speaker}` : kind),
        " ",
        text,
      );
    const [wiped, suspected] = [false, true].map((is) => going.filter((part) => Boolean(part.suspected) === is));
    return form({
      body: [
        h("p", `From the memory of ${ownerName(item.owner)}, this is wiped for good:`),
        paged(wiped, quote, pagesOf(20)),
        suspected.length > 0 && h("p", "This may say the same, so it is set aside, where you can restore or wipe it:"),
        suspected.length > 0 && paged(suspected, quote, pagesOf(20)),
      ],
      lead: `Nothing else is touched. ${ENDS_TRACES}`,
      verb: "Forget",
      doing: "Forgetting…",
      isGrave: true,
      act: () => wipe(item),
    });
  });

export function erase(owner, agents) {
  const more = !owner.agent && ` So does all that their agents remember${agents.length ? `: ${listed(agents)}` : ""}.`;
  ask("Erase everything?", {
    body: h("p", "Every message, fact and pin of ", h("b", ownerName(owner)), " goes.", more),
    lead: "This cannot be undone. Export first if you want a copy.",
    verb: "Erase",
    doing: "Erasing…",
    isGrave: true,
    act: () => change(owner, "DELETE", "").then(() => `Erased ${ownerName(owner)}`),
  });
}
