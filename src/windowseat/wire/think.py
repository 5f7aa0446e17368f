"""Parts a stream of text into the answer and the reasoning in its <think> blocks.

- The output is the same wherever the stream is split.
- Only what may yet become a tag is held back.
- In the answer, tags inside code are text. In reasoning a closing tag always closes, so that a
  stray backtick cannot swallow the answer.
"""

from windowseat.conversation import Delta

OPEN, CLOSE = "<think>", "</think>"


class ThinkFilter:
    """Takes a reply's text in any pieces, and gives its answer and its reasoning apart."""

    def __init__(self, opened: bool = False) -> None:
        """`opened` says that the prompt's template already wrote the opening tag."""
        self._thinking = opened
        self._held = ""
        self._answered = False
        self._trimming = opened
        self._code = _CodeTracker()
        self._text: list[str] = []
        self._reasoning: list[str] = []

    def feed(self, chunk: str) -> Delta:
        for char in chunk:
            self._take(char)
        return self._drain()

    def finish(self) -> Delta:
        self._release()
        return self._drain()

    def _take(self, char: str) -> None:
        tags = (OPEN, CLOSE) if self._thinking else (OPEN,)
        if not any(tag.startswith(self._held + char) for tag in tags):
            self._release()
        if self._held or (char == "<" and (self._thinking or not self._code.is_open())):
            self._held += char
        else:
            self._emit(char)
        if self._held in tags:
            self._thinking = self._held == OPEN
            self._held = ""
            self._trimming = self._thinking or not self._answered

    def _release(self) -> None:
        held = self._held
        self._held = ""
        for char in held:
            self._emit(char)

    def _emit(self, char: str) -> None:
        if self._trimming and char.isspace():
            return
        self._trimming = False
        if self._thinking:
            self._reasoning.append(char)
        else:
            self._answered = self._answered or not char.isspace()
            self._code.see(char)
            self._text.append(char)

    def _drain(self) -> Delta:
        delta = Delta("".join(self._text), "".join(self._reasoning))
        self._text, self._reasoning = [], []
        return delta


class _CodeTracker:
    """Follows Markdown's code spans and fences, a character at a time."""

    def __init__(self) -> None:
        self._opener = ""
        self._mark = ""  # of the run of backticks or tildes being read
        self._marks = 0  # that run's length
        self._line_is_blank = True

    def is_open(self) -> bool:
        self._end_run()
        return bool(self._opener)

    def see(self, char: str) -> None:
        if char != self._mark:
            self._end_run()
        if self._marks or char == "`" or (char == "~" and self._line_is_blank):
            self._mark = char
            self._marks = self._marks + 1
        if char == "\n" and len(self._opener) < 3:  # a span ends with its line
            self._opener = ""
        self._line_is_blank = char == "\n" or (self._line_is_blank and char == " ")

    def _end_run(self) -> None:
        run = self._mark * self._marks
        self._marks = 0
        if not self._opener:
            self._opener = "" if run in ("~", "~~") else run
        elif run == self._opener or (len(self._opener) >= 3 and run.startswith(self._opener)):
            self._opener = ""


def without_reasoning(text: str) -> str:
    """The answer alone, from a whole reply that a client kept with its tags."""
    if "think>" not in text:
        return text
    before, closed, _ = text.partition(CLOSE)
    splitter = ThinkFilter(opened=bool(closed) and OPEN not in before and not before.endswith("`"))
    return splitter.feed(text).text + splitter.finish().text
