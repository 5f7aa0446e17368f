"""What a tool call did, told by the shape of the call and its result, whichever agent made it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from windowseat.conversation import Call, Message
from windowseat.language.patterns import reports_error
from windowseat.language.words import words
from windowseat.memo import memoized
from windowseat.notes.source import PATH, is_source, paths

# Tools and their parameters are named in English, whatever the chat's language.
PATH_KEYS = {"path", "file", "filename", "filepath"}
CHANGING = set("edit write create replace insert patch append overwrite save delete remove move rename".split())
SEARCHING = {"grep", "glob", "search", "find", "list", "ls"}
NEW_TEXT = {"new", "content", "contents", "patch", "diff", "edits"}
OLD_TEXT = {"old", "search", "find"}
PLANNING = {"todo", "todos", "plan", "task", "tasks"}
STATUS = {"status", "state", "done", "completed"}

CHECKLIST = re.compile(r"^\s*(?:[-*] |\d+\. )?\[[ xX-]\] ", re.MULTILINE)
PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?!/dev/null)(?:b/)?)([^\t\n]+)", re.MULTILINE)
SHELL_WRITE = re.compile(r"(?:(?<= )>>? ?|\btee (?:-a )?|\bsed -i.* )([\w.~/-]*\w\.\w+)(?![^ ;&|])")
EXIT_CODE = re.compile(r"\b(?:exit(?:ed with)?|return)[ _]?(?:code|status)\W{1,3}(-?\d+)", re.IGNORECASE)
FAILURE = re.compile(
    r"^(?:[\w.]*(?:Error|Exception)\b|E {2,}|FAIL|ERROR|FATAL|not ok |panic:|npm (?:ERR!|error)).*"
    r"|^\S*(?: ?[:-] )?(?:fatal|error)(?:\[\w+\]| TS\d+)?: .*"
    r"|^.{0,80}\b[1-9]\d* (?:failed|failing|failures?|errors?)\b.*",
    re.MULTILINE,
)
EDIT_BLOCK = re.compile(r"^([^\s`]+)\n(?:```.*\n)?<{5,9} SEARCH", re.MULTILINE)
ANNOUNCEMENT = re.compile(r"[\w<\[].{0,200}\n")
SHORT_RESULT = 300  # characters
ENDS = 10_000  # characters at each end of a result, in which a failure is sought
OUTPUT_LINES = 12


@dataclass(frozen=True)
class Action:
    """A `plan` is a whole list of todos, and `planning` a change to one of them."""

    kind: Literal["view", "change", "plan", "planning", "other"]
    paths: tuple[str, ...] = ()
    failure: str = ""  # the line that tells of it
    replaced: tuple[str, ...] = ()  # the old text that an edit quoted
    written: str = ""  # and the new


def action_of(result: Message) -> Action:
    call = result.answers or Call("", {})
    strings = [(set(words(key)), value) for key, value in strings_in(call.arguments)]
    verb = {*words(call.name), *(value for _, value in strings if value in CHANGING)}
    command = call.arguments.get("command")
    if isinstance(command, str) and command.isidentifier():  # one tool for all file work
        verb = set(words(command))
    named = tuple(value for key, value in strings if key & PATH_KEYS and key.isdisjoint({"text", *NEW_TEXT}))
    failure = failure_in(result.text)
    if not failure and result.extra.get("is_error"):
        failure = result.text.strip().partition("\n")[0] or "failed"
    if not named and _is_plan(call, verb):
        return Action("plan", failure=failure)
    if verb & PLANNING and verb != {"task"}:  # that one hands work to another agent
        return Action("planning", failure=failure)

    replaced = tuple(value for key, value in strings if key & OLD_TEXT)
    written = "\n\n".join(value for key, value in strings if "\n" in value and not key & OLD_TEXT)
    scripted = () if named else tuple(path for _, value in strings for path in _written_by(value))
    if scripted:
        return Action("change", scripted, failure, written=written)
    if (named or replaced) and (verb & CHANGING or any(key & NEW_TEXT for key, _ in strings)):
        return Action("change", named or _first_path(result.text), _file_failure(result, failure), replaced, written)
    if named and verb.isdisjoint(SEARCHING):
        return Action("view", named, _file_failure(result, failure))
    mentioned = tuple(path for _, value in strings for path in paths(value[:1000]))
    return _view_or_other(result.text, mentioned[-1:], failure)


def action_in_text(message: Message) -> Action | None:
    """For an agent with no tools, whose model writes edits as text, and whose results come as the user's messages."""
    text = message.own_text
    if message.role == "assistant":
        changed = tuple(dict.fromkeys([*PATCHED.findall(text), *EDIT_BLOCK.findall(text)]))
        return Action("change", changed) if changed else None
    is_output = text.count("\n", 0, ENDS) >= OUTPUT_LINES and ANNOUNCEMENT.match(text)
    return _view_or_other(text, _first_path(text) or ("",), failure_in(text)) if is_output else None


def is_old_text(key: str) -> bool:
    return not OLD_TEXT.isdisjoint(words(key))


def strings_in(value: object) -> Iterator[tuple[str, str]]:
    """The strings in a JSON value, each with the key that it stands under."""
    return ((key, leaf) for _, key, leaf in leaves(value) if isinstance(leaf, str))


def leaves(value: object) -> Iterator[tuple[int, str, object]]:
    """The plain values in a JSON value, each after its depth and the key that it stands under."""
    pending = [(0, "", value)]
    while pending:
        depth, key, value = pending.pop()
        if isinstance(value, dict):
            pending += ((depth + 1, name, item) for name, item in reversed(value.items()))
        elif isinstance(value, list):
            pending += ((depth, key, item) for item in reversed(value))
        else:
            yield depth, key, value


def _view_or_other(output: str, files: tuple[str, ...], failure: str) -> Action:
    return Action("view", files) if files and not failure and is_source(output) else Action("other", (), failure)


def _first_path(text: str) -> tuple[str, ...]:
    return tuple(paths(text[:ENDS])[:1])


def _is_plan(call: Call, verb: set[str]) -> bool:
    for key, value in call.arguments.items():
        if isinstance(value, list) and value:
            has_status = all(isinstance(item, dict) and not STATUS.isdisjoint(item) for item in value)
            if has_status or not PLANNING.isdisjoint({*verb, *words(key)}):
                return True
        elif isinstance(value, str) and len(CHECKLIST.findall(value)) > 1:
            return True
    return False


def _written_by(script: str) -> list[str]:
    """By a patch or by a shell. Later lines of a command are mostly the text that it writes."""
    return [*PATCHED.findall(script), *SHELL_WRITE.findall(script[:500].partition("\n")[0])]


def _file_failure(result: Message, failure: str) -> str:
    """A file may say "error" anywhere, so only the tool's own first words count."""
    head = "\n".join(result.text[:SHORT_RESULT].strip().split("\n")[:2])
    is_own = result.extra.get("is_error") or (failure[:40] in head and not is_source(result.text))
    return failure if is_own else ""


@memoized
def failure_in(text: str) -> str:
    """The line of a result that tells of a failure, if any."""
    _, _, tail = text[-ENDS:].partition("\n")  # the rest of a line that is cut may read like an error's start
    ends = text if len(text) <= 2 * ENDS else f"{text[:ENDS]}\n{tail}"
    status = EXIT_CODE.search(f"{text[:SHORT_RESULT]}\n{text[-SHORT_RESULT:]}")
    if status and not int(status[1]):
        return ""
    if told := FAILURE.search(ends):
        return told[0].strip()
    lines = text.split("\n") if len(text) <= SHORT_RESULT else []
    reported = (line.strip() for line in lines if reports_error(PATH.sub("", line)))
    return next(reported, status[0] if status else "")
