"""Has a model take notes on the newest block of a chat, while nobody waits."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from windowseat.backends.fleet import Fleet
from windowseat.backends.upstream import Model
from windowseat.conversation import ChatRequest, Delta, Json, Message, Prompt, arrange
from windowseat.engine import writer_checks
from windowseat.engine.fitted import FittedRequest
from windowseat.fitting.focus import Focus
from windowseat.fitting.shorten import shorten
from windowseat.memory import MemoryContext, ScopeMemory
from windowseat.settings import Settings
from windowseat.store import ModelNotes, StoredMessage
from windowseat.tokens import Estimate
from windowseat.wire.think import without_reasoning

log = logging.getLogger("windowseat")

LENGTHS = {1: 8, 2: 32}  # messages in a block, by depth. Deeper notes would be a paraphrase of a paraphrase of one.
BLOCKS_A_TURN = 4
ANSWER_TOKENS, INPUT_TOKENS = 320, 1200
SECONDS = 300


class Writer:
    """The model that the setting `writer` names."""

    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self._settings, self._fleet = settings, fleet

    async def catch_up(self, memory: ScopeMemory, context: MemoryContext, coming: FittedRequest) -> None:
        """`coming` is the next turn, with a stand-in for the user's message."""
        await memory.save_notes()  # that they were used
        links, written = context.links[:-1], await memory.model_notes()
        due = [(end, depth) for depth, length in LENGTHS.items() for end in range(length, len(links) + 1, length)]
        missing = [(end, depth) for end, depth in due if (links[end - 1], depth) not in written]
        try:
            for end, depth in sorted(missing, key=lambda block: (block[1], -block[0]))[:BLOCKS_A_TURN]:
                memory.troubles["writer"] = "The writer model has not finished its notes, so those without it stand in."
                async with memory.leased(f"write {links[end - 1].hex()} {depth}", SECONDS) as is_ours:
                    if is_ours and (links[end - 1], depth) not in await memory.model_notes():
                        block = await memory.messages(links[end - LENGTHS[depth] : end])
                        await asyncio.wait_for(self._write(memory, coming, block, end, depth), SECONDS)
                memory.troubles.pop("writer", None)
        except Exception as error:
            cause = str(error).rstrip(".") or type(error).__name__
            memory.troubles["writer"] = f"The writer model failed, so the notes without it stand in: {cause}."
            log.warning("%s", memory.troubles["writer"])

    async def _write(
        self, memory: ScopeMemory, coming: FittedRequest, block: list[StoredMessage], end: int, depth: int
    ) -> None:
        learns = depth == 1 and bool(memory.scope.user)
        asked = {"notes": True, "about_user": learns and memory.policy.facts}
        asked["relationship"] = learns and memory.policy.relationships
        wanted = [name for name, is_asked in asked.items() if is_asked]
        subject = _on_notes(await memory.model_notes(), block) if depth > 1 else self._on_chat(coming, block, end)
        if subject is None:
            return
        answer = await self._ask(coming, writer_checks.instruction(wanted, subject), writer_checks.schema(wanted))
        if answer is not None:
            checked = writer_checks.check(without_reasoning(answer), block, wanted)
            log.info(
                "Of the writer model's work, the check kept %d items and dropped %d.", checked.kept, checked.dropped
            )
            await memory.save_notes(ModelNotes(block[-1].link, depth, len(block), checked.notes, 0), checked.picked)

    def _on_chat(self, coming: FittedRequest, block: list[StoredMessage], end: int) -> str | None:
        if not self._continues(coming):
            return writer_checks.on_lines(_transcript(block), "Take notes on the chat above.")
        start, length = end - len(block), len(coming.fitting.inputs.messages) - 1
        is_recent = start >= coming.fitting.epoch.plan.cut and length - end < len(block)
        return writer_checks.on_recent_turns(block, length - start) if is_recent else None

    def _continues(self, coming: FittedRequest) -> bool:
        """On the chat's own model, any other prompt would evict the chat from the cache."""
        name = self._settings.writer
        return name == "chat" or coming.model.name in (name, f"{name}:latest")

    async def _ask(self, coming: FittedRequest, text: str, schema: Json) -> str | None:
        ask = Message.of("user", text)
        if self._continues(coming):
            inputs = coming.fitting.inputs
            has_room = coming.measure.tokens + inputs.meter.text(text) + ANSWER_TOKENS <= inputs.budget.window
            if not has_room or not coming.model.rewinds:
                return None
            prompt = replace(coming.prompt, messages=(*coming.prompt.messages[:-1], ask))
            return await _answer(coming.model, coming.request, prompt, schema)
        model, request = await self._fleet.open(ChatRequest(self._settings.writer, arrange([ask]), think=False))
        request, _ = await model.resolve(request, model.upstream.server.window)
        return await _answer(model, request, Prompt((ask,)), schema)


def _on_notes(written: dict[tuple[bytes, int], ModelNotes], block: Sequence[StoredMessage]) -> str | None:
    parts = [written.get((message.link, 1)) for message in block[LENGTHS[1] - 1 :: LENGTHS[1]]]
    lines = [f"{note['kind']}: {note['text']}" for part in parts if part for note in part.notes]
    is_worthwhile = all(parts) and len(lines) > writer_checks.MOST_ITEMS
    return writer_checks.on_lines(lines, "Keep the notes above that still matter.") if is_worthwhile else None


def _transcript(block: Sequence[StoredMessage]) -> list[str]:
    share = INPUT_TOKENS // len(block)
    return [f"{said.role}: {shorten(said.text, share, Estimate(), Focus())}" for said in block if said.text]


async def _answer(model: Model, request: ChatRequest, prompt: Prompt, schema: Json) -> str:
    options = {key: value for key, value in request.options.items() if key != "stop"} | {"temperature": 0}
    async with model.chat(replace(request, format=schema, max_tokens=ANSWER_TOKENS, options=options), prompt) as parts:
        return "".join([part.text async for part in parts if isinstance(part, Delta)])
