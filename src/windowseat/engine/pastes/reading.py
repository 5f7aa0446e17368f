"""Has the model read a text part by part.

Each part goes in a prompt of its own, with the system prompt, the pins and the request. For a translation, the parts'
replies are the answer. For a summary they are notes, which then stand in for the text in the chat's own prompt.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, aclosing
from copy import copy
from dataclasses import replace

from windowseat.conversation import Delta, End
from windowseat.engine.pastes.task import Task
from windowseat.engine.reasoning import split_reasoning
from windowseat.engine.turn import Turn
from windowseat.errors import ContextOverflow
from windowseat.evidence import Memories
from windowseat.fitting import FitInput, fit_conversation
from windowseat.fitting.excerpt import GAP
from windowseat.language.sentences import sentence_ranges
from windowseat.tokens import Count

MOST_PARTS = 32
FILLED = 0.9  # of a prompt's room, since the sentences of a part are counted apart
REWRITTEN = 0.4  # of the window's room, for a part whose reply may well be longer than itself
LONGEST_REWRITTEN = 2000  # tokens. Models abridge more than that, and many cannot write more in one reply.
LONGEST_NOTES = 500  # tokens, on one part
WORDS_A_TOKEN = 0.5  # on the low side, so that notes end before they are cut off

PART = "Here is part {number} of {total} of a long text. You see only this part.\n\n<part>\n{text}\n</part>\n\n"
FOR_EACH = (
    "Do the following for this part alone. Your reply will be joined to those for the other parts, "
    "so write no introduction and no closing words.\n\n{request}"
)
FOR_NOTES = (
    "The request on the whole text is: {request}\n\n"
    "Do not answer it yet. Write down what this part says that the answer will need, in at most {words} words."
)
FROM_NOTES = (
    "The text was too long to show at once, so you have read it part by part. These are your notes on all of it."
    "\n\n<notes>\n{notes}\n</notes>\n\nFrom these notes, answer this request on the whole text:\n\n{request}"
)

Reply = AsyncGenerator[Delta | End, None]


class PartByPart:
    """One task, in as many calls as it takes. Each call packs the turn anew, so its report is of the last."""

    def __init__(self, turn: Turn, task: Task, drops_reasoning: bool) -> None:
        self._turn = turn
        self._task = task
        self._drops_reasoning = drops_reasoning
        self._chat = replace(turn.inputs, budget=replace(turn.inputs.budget, excerpts=False))
        self._count = turn.inputs.meter.text
        self.parts = self._split()
        if task.is_for_each_part:
            self._instruction = FOR_EACH.format(request=task.request)
            self._limit = self._chat.budget.max_tokens
        else:  # the notes share one prompt's room
            room = _room(self._without_history(FROM_NOTES.format(notes="", request=task.request)))
            self._share = min(int(room * FILLED) // len(self.parts), LONGEST_NOTES)
            self._instruction = FOR_NOTES.format(request=task.request, words=int(self._share * WORDS_A_TOKEN))
            self._limit = None if self._chat.budget.thinking else self._share

    async def report_first_call(self) -> None:
        """For the log and the headers, which go out before any call. The turn keeps the chat's own epoch."""
        self._turn.write_report()
        original = self._turn.report["tokens"]["original"]
        first = copy(self._turn)
        first.inputs = self._alone(1, self.parts[0], self._limit)
        first.epoch = None
        await first.pack()
        first.write_report()
        first.report["tokens"]["original"] = original

    def reply(self) -> Reply:
        return self._for_each_part() if self._task.is_for_each_part else self._from_notes()

    async def _for_each_part(self) -> Reply:
        """The caller's limit holds for the whole reply. A part's reply that the window cut off ends in a mark."""
        limit = self._limit
        written = 0
        reason = "stop"
        yield self._progress(f"Reading the text in {len(self.parts)} parts.")
        for number, part in enumerate(self.parts, 1):
            async with aclosing(self._ask(self._alone(number, part, limit and limit - written))) as reply:
                async for piece in reply:
                    if isinstance(piece, End):
                        end = piece
                    else:
                        yield piece
            written += end.reply_tokens
            is_last = number == len(self.parts)
            if not is_last and limit and written >= limit:
                reason = "length"
                self._turn.report["warnings"].append(f"The reply reached its limit in part {number}.")
                break
            reason = reason if end.reason == "stop" else end.reason
            if not is_last:
                yield Delta("\n\n" if end.reason == "stop" else GAP)
        yield replace(end, reason=reason, reply_tokens=written)

    async def _from_notes(self) -> Reply:
        """A model that thinks first has no limit, and its notes are cut after."""
        notes = []
        for number, part in enumerate(self.parts, 1):
            yield self._progress(f"Reading part {number} of {len(self.parts)}.")
            reply = [piece async for piece in self._ask(self._alone(number, part, self._limit))]
            written = "".join(piece.text for piece in reply if isinstance(piece, Delta))
            notes.append(next(_pieces(written, self._share, self._count), ""))
        asked = FROM_NOTES.format(notes="\n\n".join(notes), request=self._task.request)
        async with aclosing(self._ask(self._in_chat(asked))) as answer:
            async for piece in answer:
                yield piece

    async def _ask(self, inputs: FitInput) -> Reply:
        turn = self._turn
        warnings = turn.report["warnings"]
        original = turn.report["tokens"]["original"]
        turn.inputs = inputs
        turn.epoch = None
        await turn.pack()
        async with AsyncExitStack() as stack:
            parts = await turn.send(stack)
            turn.report["warnings"] = warnings
            turn.report["tokens"]["original"] = original
            async for piece in split_reasoning(parts, turn.request, turn.measure.opens_think, self._drops_reasoning):
                yield piece

    def _progress(self, line: str) -> Delta:
        """Reasoning is what every protocol can stream, and no client takes for the answer."""
        return Delta(reasoning=f"{line}\n") if self._turn.request.stream else Delta()

    # The prompts

    def _split(self) -> list[str]:
        budget = self._chat.budget
        text = self._task.text
        instruction = max(FOR_EACH, FOR_NOTES, key=len) + self._task.request
        room = _room(self._without_history(PART + instruction, max_tokens=None))
        size = int(room * FILLED)
        if self._task.is_for_each_part:
            size = min(size, int((room + budget.reserve) * REWRITTEN), LONGEST_REWRITTEN)
        tokens = self._count(text)
        if tokens <= size * MOST_PARTS:
            even = tokens / math.ceil(tokens / size) / FILLED  # so that the last part is no scrap
            for parts in (list(_pieces(text, most, self._count)) for most in (min(int(even), size), size)):
                if len(parts) <= MOST_PARTS:
                    return parts
        remedy = (
            f"A request on all of a text is read in at most {MOST_PARTS} parts, which is about "
            f"{max(size, 0) * MOST_PARTS} tokens here. Split the text, ask about a part of it, or raise the window."
        )
        raise ContextOverflow(budget.window, {"text": tokens, "reply": budget.reserve}, remedy)

    def _alone(self, number: int, part: str, max_tokens: int | None) -> FitInput:
        asked = PART.format(number=number, total=len(self.parts), text=part) + self._instruction
        return self._without_history(asked, max_tokens)

    def _without_history(self, text: str, max_tokens: int | None = None) -> FitInput:
        chat = self._in_chat(text)
        pins = Memories(timeline=tuple(memory for memory in chat.memories.timeline if memory.is_required))
        conversation = replace(chat.conversation, messages=chat.messages[-1:])
        return replace(
            chat, conversation=conversation, memories=pins, budget=replace(chat.budget, max_tokens=max_tokens)
        )

    def _in_chat(self, text: str) -> FitInput:
        *history, latest = self._chat.messages
        messages = (*history, replace(latest.with_text(text), last_from=0))
        return replace(self._chat, conversation=replace(self._chat.conversation, messages=messages))


async def read_in_parts(turn: Turn, task: Task, drops_reasoning: bool, stack: AsyncExitStack) -> Reply:
    """The reply, which lasts as long as the stack. A text past the limit is refused before the first call."""
    reading = await asyncio.to_thread(PartByPart, turn, task, drops_reasoning)
    await reading.report_first_call()
    turn.report["warnings"] = [f"The text is too long to show at once, so it is read in {len(reading.parts)} parts."]
    turn.measure = replace(turn.measure, opens_think=False)  # each call's reasoning comes apart already
    return await stack.enter_async_context(aclosing(reading.reply()))


def _room(inputs: FitInput) -> int:
    """The tokens that the latest message could gain."""
    return inputs.spare(fit_conversation(inputs).epoch.plan)


def _pieces(text: str, limit: int, count: Count) -> Iterator[str]:
    """All of the text, in pieces of up to `limit` tokens that end where a sentence does."""
    start = 0
    reached = 0
    filled = 0
    for _, stop in sentence_ranges(text, 0, len(text)):
        tokens = count(text[reached:stop])
        if filled and filled + tokens > limit:
            yield text[start:reached].strip("\r\n")
            start = reached
            filled = 0
        reached = stop
        filled += tokens
    if filled:
        yield text[start:reached].strip("\r\n")
