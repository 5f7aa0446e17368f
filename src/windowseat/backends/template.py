"""Learns a chat template from what the server renders.

Asking Ollama to render a prompt takes some 50 ms. Most templates only put fixed strings between
the messages, so one probe is enough to render a plain chat here from then on.
"""

import math
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from windowseat.conversation import Call, Message, Prompt, Role, Tool
from windowseat.tokens import Meter
from windowseat.wire.transcript import Frame, Frames

Render = Callable[[Prompt], Awaitable[str | None]]
Separators = dict[tuple[Role | None, Role | None], str]

MARK = re.compile(r" probe(\d) ")  # the spaces show whether the template trims
TAG = re.compile(r"<[^\s<>]+>|\[/?[A-Z_]+\]")
CHAT: tuple[Role, ...] = ("user", "assistant", "user", "assistant", "user", "assistant", "user")


@dataclass(frozen=True)
class Template:
    """A chat template, as the fixed strings between messages."""

    separators: Separators  # what stands between two roles; None is either end

    @classmethod
    async def learn(cls, render: Render, with_system: bool) -> "Template":
        """A template that reorders, trims or varies gets no separators, and so renders nothing."""
        roles: tuple[Role, ...] = ("system", *CHAT) if with_system else CHAT
        probe = tuple(Message.of(role, f" probe{at} ") for at, role in enumerate(roles))
        rendered = await render(Prompt(probe))
        between = MARK.split(rendered or "")[::2]
        template = cls(dict(zip(pairwise([None, *roles, None]), between, strict=False)))
        first_turn = Prompt(probe[: 1 + with_system])
        regular = template.render(Prompt(probe)) == rendered and template.render(first_turn) == await render(first_turn)
        return template if regular else cls({})

    def default_system(self, with_system: "Template") -> str:
        """The system prompt that this template writes by itself when the chat has none."""
        head = self.separators.get((None, "user"), "")
        before, after = with_system.separators.get((None, "system")), with_system.separators.get(("system", "user"))
        if before is None or after is None or not (head.startswith(before) and head.endswith(after)):
            return ""
        return head[len(before) : len(head) - len(after)]

    def render(self, prompt: Prompt) -> str | None:
        messages = prompt.messages
        if prompt.tools or any(m.calls or m.reasoning or m.attachments or not m.text for m in messages):
            return None
        pairs = list(pairwise([None, *(message.role for message in messages), None]))
        if not self.separators.keys() >= set(pairs):
            return None
        texts = [*(message.text for message in messages), ""]
        return "".join(self.separators[pair] + text for pair, text in zip(pairs, texts, strict=True))


async def learn_frames(render: Render) -> Frames:
    """What opens and closes each role's messages. Unlike a `Template`, they need not be all that it writes."""
    roles: tuple[Role, ...] = ("system", *CHAT)
    probe = Prompt(tuple(Message.of(role, f"probe{at}") for at, role in enumerate(roles)))
    between = re.split(r"probe\d", await render(probe) or "")
    if len(between) != len(roles) + 1 or not between[3].strip():
        return {}
    (user_ends, assistant), (assistant_ends, user) = map(_parted, between[2:4])
    frames: dict[Role, Frame] = {"user": Frame(user, user_ends), "assistant": Frame(assistant, assistant_ends)}
    system = user.replace("user", "system").replace("USER", "SYSTEM")
    if system == user or system not in between[0]:  # as in [SYSTEM_PROMPT]
        system = "".join(tag for tag in TAG.findall(between[0]) if "system" in tag.lower())
    return frames | {"system": Frame(system, _parted(between[1])[0])} if system else frames


def _parted(separator: str) -> tuple[str, str]:
    """Into what closes one message and what opens the next."""
    tags = list(TAG.finditer(separator))
    has_closing = len(tags) > 1 or any("/" in tag[0] for tag in tags)
    opening = separator[tags[0].end() if has_closing else 0 :].lstrip()
    return separator.removesuffix(opening), opening


async def measure_frames(meter: Meter, render: Render, with_tools: bool) -> Meter:
    """The meter with this template's own overheads in place of the defaults."""
    ask, answer = Message.of("user", "Hi"), Message.of("assistant", "Hi")
    call = Call("f", {"a": "b"}, "call00000")  # Mistral's templates want an id of nine characters
    step = (Message("assistant", calls=(call,)), replace(Message.of("tool", "Hi"), answers=call))
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    tool = Tool("f", {"type": "function", "function": {"name": "f", "description": "Hi", "parameters": schema}})

    async def excess(*messages: Message, tools: tuple[Tool, ...] = ()) -> int:
        """What the meter misses so far. Where the template refuses a probe, nothing is corrected."""
        rendered = await render(Prompt((Message.of("system", "Hi"), *messages), tools))
        expected = meter.prompt_frame + sum(map(meter.message, (ask, *messages))) + meter.tools(tools)
        return 0 if rendered is None else meter.text(rendered) - expected

    meter = replace(meter, prompt_frame=meter.prompt_frame + await excess(ask))
    per_exchange = await excess(ask, answer, ask)
    meter = replace(meter, message_frame=meter.message_frame + math.ceil(per_exchange / 2))
    meter = replace(meter, prompt_frame=meter.prompt_frame + await excess(ask))
    old, new = (replace(answer, reasoning=f"{age}thought") for age in ("old", "new"))
    if rendered := await render(Prompt((ask, old, ask, replace(new, calls=(call,)), step[1]))):
        meter = replace(meter, reads_reasoning=new.reasoning in rendered, reads_old_reasoning=old.reasoning in rendered)
    if with_tools:
        meter = replace(meter, tools_frame=meter.tools_frame + await excess(ask, tools=(tool,)))
        meter = replace(meter, tool_frame=meter.tool_frame + await excess(ask, tools=(tool, tool)))
        meter = replace(meter, tools_frame=meter.tools_frame + await excess(ask, tools=(tool,)))
        meter = replace(meter, tools_frame=meter.tools_frame + await excess(ask, tools=(tool,)))
        meter = replace(meter, call_frame=meter.call_frame + await excess(ask, *step, tools=(tool,)))
    return meter
