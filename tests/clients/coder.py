"""A scripted model that mends the project. It keeps nothing between steps, so it knows only what its prompt says."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from support.prompter import Prompter

TASK = re.compile(
    r"These tolls have the wrong rate: (?P<tolls>[\w, ]+)\. Mend them one at a time, until `(?P<command>[^`]+)` passes"
    r"\. End each line that you change with the comment (?P<ticket>[\w-]+)\. When you are done, list the files"
)
PATH = r"tariffs/zone_\w{3}/[a-z]+_\w{4}\.py"
FAILURE = re.compile(rf"(?P<rate>\d+) != (?P<right>\d+) : (?P<toll>\w+) at (?P<path>{PATH}):(?P<line>\d+)")
NEXT_STEP = re.compile(r"^Next step: (.+)$", re.MULTILINE)
PASSED = re.compile(r"^OK$", re.MULTILINE)
GAP = re.compile(r"\[[^\]\n]*left out")
ALL_PASS = "The tests pass now."
MOST_STEPS = 150


class Lost(Exception):
    """The prompt lacks what the next step needs."""


@dataclass(frozen=True)
class Tools:
    """How one agent's tools are called. Each gives a name and arguments."""

    run: Callable
    read: Callable  # from a path, and perhaps a first line and a count
    edit: Callable
    plan: Callable | None = None


class Coder(Prompter):
    """Answers each chat with `next_step(prompt)`. Once something is lost, it says so and stops."""

    def __init__(self, next_step):
        super().__init__()
        self.next_step, self.replies, self.lost = next_step, [], []
        self.show = lambda shown: shown | {"model_info": shown["model_info"] | {"llama.context_length": 131_072}}

    async def handle(self, request):
        body = await request.json() if request.url.path == "/api/chat" else {}
        if body.get("messages") and not body.get("_debug_render_only") and body["options"].get("num_predict") != 1:
            self.script = [{"message": {"role": "assistant"} | self._reply(Prompt(body))}]
            self.prompt_tokens = self.count(body)
        return await super().handle(request)

    def count(self, body):
        return json.loads(self._scripted.answer("/api/chat", body).body)["prompt_eval_count"]

    def _reply(self, prompt):
        try:
            if len(self.replies) > MOST_STEPS:
                raise Lost("the way: it goes round in circles")
            step = self.next_step(prompt)
        except Lost as lost:
            self.lost.append(f"step {len(self.replies) + 1} lost {lost}")
            step = "I cannot go on."
        self.replies.append(step)
        if isinstance(step, str):
            return {"content": step}
        return {"content": "", "tool_calls": [{"function": {"name": step[0], "arguments": step[1]}}]}


class Prompt:
    """What the model can tell from the messages that it was sent."""

    def __init__(self, body):
        self.messages = body["messages"]
        self.tools = {tool["function"]["name"] for tool in body.get("tools", ())}
        self.text = "\n".join(f"{m['content']}\n{json.dumps(m.get('tool_calls', ''))}" for m in self.messages)

    @property
    def task(self):
        return _last(TASK, self.text, "the task")

    @property
    def last_call(self):
        calls = [call["function"] for message in self.messages for call in message.get("tool_calls", ())]
        return (calls[-1]["name"], calls[-1]["arguments"]) if calls else None

    @property
    def last_result(self):
        return next(message["content"] for message in reversed(self.messages) if message["role"] == "tool")

    @property
    def changed_files(self):
        return list(dict.fromkeys(re.findall(PATH, self.text)))

    def failure_in(self, path):
        found = [failure for failure in FAILURE.finditer(self.text) if failure["path"] == path]
        return found[-1] if found else _lose(f"the failure in {path}")

    def mending(self, failure):
        """The wrong line, and the right one."""
        old = _last(rf"    return weight \* {failure['rate']} \+ \d+", self.text, f"the line of {failure['toll']}")[0]
        return old, f"{old.replace(failure['rate'], failure['right'], 1)}  # {self.task['ticket']}"

    def todos(self):
        """Whether each toll is done, by the latest list. Its wording tells that, so any layout will do."""
        tolls = self.task["tolls"].split(", ")
        return {toll: bool(_last(rf"Repair(ed)? {toll}", self.text, "the todo list")[1]) for toll in tolls}


def with_tools(tools):
    """Plan; then test, read, edit and tick off, until the tests pass."""

    def plan(done):
        return tools.plan(_todo_list(done))

    def summary(prompt):
        """For an agent that replaces its history by this. It holds what the steps after it need."""
        step = choose(prompt)
        failures = [found[0] for found in FAILURE.finditer(prompt.text) if found["path"] in str(step)]
        notes = [*(text for text, _ in _todo_list(prompt.todos())), *prompt.changed_files, *failures[-1:]]
        return "\n".join([*notes, f"Next step: {json.dumps(step)}"])

    def choose(prompt):
        task, last = prompt.task, prompt.last_call
        test = tools.run(task["command"])
        if last is None and (noted := NEXT_STEP.findall(prompt.text)):
            return json.loads(noted[-1])
        if last is None or last[0] == "ToolSearch":
            return plan(dict.fromkeys(task["tolls"].split(", "), False)) if tools.plan else test
        if last == test:
            if PASSED.search(prompt.last_result):
                return f"I changed {', '.join(prompt.changed_files)}."
            return tools.read((FAILURE.search(prompt.last_result) or _lose("the failing assertion"))["path"])
        if not (path := re.search(PATH, str(last))):  # it wrote the plan
            return test
        if task["ticket"] in str(last):  # it made an edit
            mended = next(toll for toll in task["tolls"].split(", ") if f"/{toll.split('_')[1]}_" in path[0])
            return plan(prompt.todos() | {mended: True}) if tools.plan else test
        failure = prompt.failure_in(path[0])
        try:
            return tools.edit(path[0], *prompt.mending(failure))
        except Lost:
            if last == tools.read(path[0]) and GAP.search(prompt.last_result):
                return tools.read(path[0], int(failure["line"]), 5)
            raise

    def next_step(prompt):
        if not prompt.tools:
            return summary(prompt) if prompt.last_call else "Mend the tolls"  # a title
        step = choose(prompt)
        if isinstance(step, str) or step[0] in prompt.tools:
            return step
        if "ToolSearch" in prompt.tools and not prompt.last_call:  # Claude Code holds some tools back until asked
            return "ToolSearch", {"query": f"select:{step[0]}", "max_results": 1}
        raise Lost(f"the tool {step[0]}")

    return next_step


def without_tools(prompt):
    """aider's user runs the tests, aider adds the files that a reply names, and an edit is a block of the reply."""
    if any("commit message" in prompt.messages[at]["content"] for at in (0, -1)):  # alone, or after the chat
        return "Mend a toll"
    said, asked = ([m["content"] for m in prompt.messages if m["role"] == role][-1] for role in ("assistant", "user"))
    asked = asked.rpartition("</recalled>")[2]
    if failure := FAILURE.search(asked):
        return f"Please add {failure['path']} to the chat."
    if wanted := re.match(rf"Please add ({PATH})", said):
        old, new = prompt.mending(prompt.failure_in(wanted[1]))
        return f"{wanted[1]}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```"
    if ALL_PASS in asked:
        return f"For {prompt.task['ticket']} I changed {', '.join(prompt.changed_files)}."
    return "Run the tests, please." if TASK.search(asked) else _lose("the failing assertion")


def _todo_list(done):
    return [(f"Repaired {toll}", "completed") if done[toll] else (f"Repair {toll}", "pending") for toll in done]


def _last(pattern, text, what):
    return [*re.finditer(pattern, text)][-1] if re.search(pattern, text) else _lose(what)


def _lose(what):
    raise Lost(what)
