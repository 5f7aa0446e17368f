// The prompt that was sent, piece by piece.

import { h } from "./dom.js";
import { capital, count, number, span } from "./format.js";
import { messageBody, showQuoted } from "./message.js";
import { chip } from "./parts.js";

const ORIGINS = {
  system: ["system", "System prompt", "the client’s own"],
  tier: ["system", "System prompt", "the tier for this window"],
  model_system: ["system", "System prompt", "the model’s default"],
  tool_bias: ["system", "Tool bias", "added by the setting tool_bias"],
  moved: ["system", "System message", "it moves or comes and goes, so it rides here"],
  memory: ["memory", "Memory", "pins and the timeline"],
  notes: ["notes", "Notes", "in place of older turns"],
  recall: ["recall", "Recall", "found for the message below"],
};
const LAST_SHOWN = 3;

export function promptView(row, report, { system, tools, turns, string }) {
  const added = (piece) => {
    const [tone, title, whence] = ORIGINS[piece.origin];
    const body = piece.lines
      ? h(".lines", quoted(row, piece.lines))
      : h(piece.origin === "recall" ? ".frame" : ".text", piece.text.trim()); // such a recall is only today's date
    return block(tone, [h("h3", title), h("span", whence)], piece.tokens, body);
  };
  const turn = ({ role, sources, tokens, shortened, before, pieces, after }) => [
    before.map(added),
    block(
      "turns",
      [
        h("h3", capital(role)),
        h("span", sources.length ? span(sources[0], sources.at(-1)) : "added to keep the roles in order"),
        shortened && chip(`shortened from ${number(shortened.from)}: ${shortened.reason}`, "tools"),
      ],
      tokens,
      messageBody(pieces),
    ),
    after.map(added),
  ];
  const title = ["refused", "failed"].includes(row.state) ? "What was sent" : "What the model read";
  const first = turns[0].after.length; // an agent's task stays in sight, with the notes that follow it
  const folded = turns.length > first + LAST_SHOWN + 2 ? turns.slice(first, -LAST_SHOWN) : [];
  return h(
    "section.prompt",
    { "aria-label": title },
    h("h2", title),
    system.map(added),
    tools.length > 0 && toolBlock(tools, report),
    turns.slice(0, first).map(turn),
    folded.length > 0 && fold(`${count(folded.length, "earlier message")}, also in the prompt`, () => folded.map(turn)),
    turns.slice(first + folded.length).map(turn),
    string && fold("All of it as the one string that was sent", () => h(".inset.text.code", string)),
  );
}

const block = (tone, label, tokens, body) =>
  h("article.piece", { "data-tone": tone }, h("header", label, tokens > 0 && h("small", count(tokens, "token"))), body);

function fold(label, contents) {
  const open = (event) => event.target.append(h("", contents()));
  const details = h("details.fold", h("summary", { "data-stop": true }, label));
  details.addEventListener("toggle", open, { once: true });
  return details;
}

function toolBlock(tools, report) {
  const brief = new Set(report.tools.filter((tool) => tool.fate === "brief").map((tool) => tool.name));
  return block(
    "tools",
    [h("h3", "Tools"), h("span", `${tools.length} of the client’s ${report.tools.length}`)],
    report.tokens.tools,
    tools.map(({ name, text }) =>
      h("details.tool", h("summary", name, brief.has(name) && chip("brief", "tools")), h(".text.code", text)),
    ),
  );
}

const quoted = (row, lines) =>
  lines.map((line) =>
    line.kind
      ? h(
          "button.line",
          { onclick: () => showQuoted(row, line), "data-stop": true },
          h("span", line.text),
          line.score && h("small.score", { title: "Its score" }, line.score.toFixed(2)),
          h("small", line.sources?.length ? `#${line.sources[0]}` : line.kind === "passage" ? "earlier" : "source"),
        )
      : h(".frame", line.text.trim()),
  );
