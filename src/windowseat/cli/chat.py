"""A chat in the terminal, or from a pipe."""

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.shortcuts import CompleteStyle

from windowseat import InvalidRequest, NotFound, Reply, Windowseat, WindowseatError
from windowseat.cli.drawing import budget_bar, changes
from windowseat.cli.memory import show as show_memories
from windowseat.cli.profile import show_profile
from windowseat.cli.terminal import console, printable, remark
from windowseat.fitting import Report, summary
from windowseat.library.blocking import Memory

COMMAND = re.compile(r"(/[a-z]+)(?:\s+(.*))?", re.DOTALL)
COMMANDS = {
    "/pin": "TEXT: keep it in every prompt",
    "/facts": "list what is remembered of you",
    "/forget": "ID: forget it for good. WORDS: find its id",
    "/report": "show what the model last read",
    "/new": "start a new chat, with the same memory",
    "/help": "list the commands",
    "/quit": "leave, as Ctrl-D does",
}


class Talk:
    """One chat in the terminal."""

    def __init__(self, seat: Windowseat, model: str, user: str, agent: str, system: str) -> None:
        self._seat, self._model, self._user, self._agent, self._system = seat, model, user, agent, system
        self._terminal = console()
        self._is_typed = sys.stdin.isatty()
        self._warned: set[str] = set()
        self._begin()

    def run(self) -> None:
        if self._is_typed:
            remark(
                f"Remembered as {self._user}." if self._user else "Nothing is stored. To be remembered, pass --user."
            )
            remark("/help lists the commands. Ctrl-C stops a reply, and Ctrl-D leaves.")
        for line in filter(str.strip, _typed() if self._is_typed else _piped()):
            try:
                if command := COMMAND.fullmatch(line):
                    self._obey(command[1], (command[2] or "").strip())
                else:
                    self._say(line.strip())
            except WindowseatError as error:
                has_no_model = error.status == HTTPStatus.NOT_FOUND and not command
                if has_no_model or not self._is_typed:
                    raise
                remark(str(error), "red")
            except KeyboardInterrupt:
                if not self._is_typed:
                    raise
                remark("Stopped.")

    def _begin(self) -> None:
        """The chat gets a name, or two that open alike would be taken for one."""
        self._session = self._seat.session(
            self._model, user=self._user, agent=self._agent, system=self._system, conversation=secrets.token_hex(4)
        )
        self._report: Report | None = None

    def _say(self, text: str) -> None:
        parts: list[Reply] = []
        length = len(self._session.messages)
        try:
            with closing(self._session.stream(text)) as stream:
                for part in stream:
                    self._report = part.report
                    parts.append(part)
                    _show(parts)
        except KeyboardInterrupt:
            if said := "".join(part.text for part in parts):  # the user has read it, and may ask to go on
                turn = [{"role": "user", "content": text}, {"role": "assistant", "content": said}]
                self._session.messages[length:] = turn
            raise
        finally:
            if parts:
                typer.echo()
        self._account(parts[-1].report)

    def _account(self, report: Report) -> None:
        reply = report["reply"]
        remark(f"{summary(report)}, first token in {reply['first_token_seconds']:.1f} s")
        if reply["end"] == "length":
            remark("The reply filled the room that it had. Ask the model to go on.", "yellow")
        for warning in report["warnings"]:
            if warning not in self._warned:
                self._warned.add(warning)
                remark(warning, "yellow")

    def _obey(self, command: str, words: str) -> None:
        match command:
            case "/pin" if words:
                show_memories([self._memory.pin(words)], as_json=False)
            case "/forget" if words:
                self._forget(words)
            case "/pin" | "/forget":
                raise InvalidRequest(f"Say what to {command[1:]}. {command} {COMMANDS[command]}.")
            case "/facts":
                show_profile(self._memory.profile())
            case "/report":
                self._show_report()
            case "/new":
                self._begin()
                remark("A new chat begins.")
            case "/help":
                typer.echo("\n".join(f"{name:8} {meaning}" for name, meaning in COMMANDS.items()))
            case "/quit" | "/exit" | "/bye":
                raise typer.Exit
            case _:
                raise InvalidRequest(f"There is no command {command}. See /help, or put a space before it to send it.")

    @property
    def _memory(self) -> Memory:
        if not self._user:
            raise InvalidRequest("This chat has no memory. Start it with --user NAME.")
        return self._seat.memory(self._user, self._agent)

    def _forget(self, words: str) -> None:
        try:
            counts = self._memory.forget(words)
        except NotFound:
            if not (found := self._memory.search(words)):
                raise NotFound("No memory has that id or those words. /facts lists them.") from None
            show_memories(found, as_json=False)
            remark("Nothing is forgotten yet. Choose one with /forget ID.")
            return
        self._report = None  # it may quote what is now forgotten
        if "set_aside" in counts:
            show_memories(self._memory.set_aside(), as_json=False)
            remark("These may say the same, and are set aside. `/forget set-aside` wipes them too.")
        if self._session.messages:
            remark("Forgotten. The model still sees this chat's own turns, until /new.")
        else:
            remark("Forgotten.")

    def _show_report(self) -> None:
        if (report := self._report) is None:
            raise InvalidRequest("There is no report yet. Send a message first.")
        table = changes(report)
        for memory in report["memory"]:
            table.add_row(memory["kind"], printable(memory["text"]))
        for passage in report["recalled"]:
            table.add_row("recalled", printable("{speaker}, {date}: {text}".format_map(passage)))
        self._terminal.print(budget_bar(report, self._terminal), table)


def _show(parts: list[Reply]) -> None:
    """The last of them. Reasoning goes to standard error, so that a pipe gets the answer alone."""
    part = parts[-1]
    follows_reasoning = len(parts) > 1 and parts[-2].reasoning and not parts[-2].text
    ends_reasoning = part.text and (part.reasoning or follows_reasoning)
    if part.reasoning or ends_reasoning:
        typer.secho(printable(part.reasoning), nl=bool(ends_reasoning), err=True, dim=True)
    typer.echo(printable(part.text), nl=False)


def _piped() -> Iterator[str]:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)  # type: ignore[union-attr]
    return (line.rstrip("\n") for line in sys.stdin)


def _typed() -> Iterator[str]:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
    commands = WordCompleter(list(COMMANDS), sentence=True)
    editor: PromptSession[str] = PromptSession(
        [("bold", "> ")], completer=commands, complete_style=CompleteStyle.READLINE_LIKE, key_bindings=keys
    )
    while True:
        typer.echo(err=True)
        try:
            with patch_stdout():  # a warning from the background goes above the line that is being typed
                line = editor.prompt()
        except KeyboardInterrupt:
            remark("Ctrl-D leaves.")
        except EOFError:
            return
        else:
            yield line
