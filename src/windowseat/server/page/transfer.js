// Export and import, each with its progress.

import { send, unanswered } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { count, number, ownerName } from "./format.js";

export function save(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/json" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function* chunks(response) {
  const reader = response.body.getReader();
  for (let read; !(read = await reader.read().catch(unanswered)).done;) yield read.value;
}

async function* lines(response) {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of chunks(response)) {
    const whole = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

export const exportAll = (owner) =>
  ask("Export", {
    body: h(
      "p",
      "Every message, fact and pin of ",
      h("b", ownerName(owner)),
      owner.agent ? "" : " and of their agents",
      ", as one JSON file.",
    ),
    lead: "Import puts it back, here or on another machine.",
    verb: "Save the file",
    doing: "Gathering…",
    async act(tell) {
      const response = await send("memory/export", { owner });
      const [size, parts] = [Number(response.headers.get("Content-Length")), []];
      let received = 0;
      for await (const chunk of chunks(response)) {
        parts.push(chunk);
        received += chunk.length;
        tell(`${number(Math.ceil(received / 1024))} KB so far`, size ? received / size : null);
      }
      save("memory.json", new Blob(parts));
      return "Exported as memory.json";
    },
  });

const tallied = ({ chats, new: added, pins, facts, faults }) =>
  `${count(chats, "chat")} read, ${count(added, "new message")}, ${count(pins, "new pin")}, ` +
  `${count(facts, "new fact")}, ${count(faults, "record")} skipped.`;

export function importFile(owner) {
  const field = h("input", { type: "file", required: true, autofocus: true });
  ask("Import", {
    body: [
      h("p", "Into the memory of ", h("b", ownerName(owner)), ". What is there already stays."),
      h("label", "File", field),
    ],
    lead: "An export of Windowseat, ChatGPT, Claude, Open WebUI or SillyTavern. For a very large one, use “windowseat import”.",
    verb: "Import",
    doing: "Sending the file…",
    async act(tell) {
      const faults = [];
      let tally;
      for await (const step of lines(await send("import", { owner, method: "POST", body: field.files[0] }))) {
        if (step.error) throw new Error([step.error, ...faults.slice(0, 3)].join(" "));
        if (step.is_done)
          return h(
            ".stack",
            h("p", { role: "status" }, tallied(tally)),
            faults.map((fault) => h("small.text", fault)),
          );
        faults.push(...step.faults);
        tell(tallied((tally = step.tally)));
      }
      throw new Error("The import broke off. Import the file again: nothing is stored twice.");
    },
  });
}
