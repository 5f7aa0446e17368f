"""What can go wrong. Each message names the cause and the remedy."""

import logging
import traceback

log = logging.getLogger("windowseat")


class WindowseatError(Exception):
    """The base of every error that Windowseat raises on purpose."""

    status = 500
    code = "internal_error"
    retry_after: str | None = None  # a rate limit's Retry-After


class InvalidRequest(WindowseatError, ValueError):
    """The input is malformed, or asks for something that cannot be done."""

    status = 400
    code = "invalid_request"


class Refused(WindowseatError):
    """The proxy does not let a request in."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class ContextOverflow(WindowseatError):
    """What must arrive whole is larger than the window."""

    status = 400
    code = "context_length_exceeded"

    def __init__(self, window: int, parts: dict[str, int], remedy: str) -> None:
        super().__init__(window, parts, remedy)
        self.window, self.parts, self.remedy = window, parts, remedy
        self.needed = sum(parts.values())

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {tokens}" for name, tokens in self.parts.items() if tokens)
        return f"This request needs {self.needed} tokens ({parts}), but the window is {self.window}. {self.remedy}"


class UpstreamError(WindowseatError):
    """The model server is unreachable, refused the request or broke off."""

    def __init__(self, message: str, status: int = 502, code: str = "upstream_error") -> None:
        super().__init__(message)
        self.status, self.code = status, code


class SignInNeeded(UpstreamError):
    """Ollama is not signed in to its cloud. Its own client opens `url`."""

    def __init__(self, url: str) -> None:
        super().__init__("Ollama is not signed in. Run `ollama signin`.", 401, "upstream_unauthorized")
        self.url = url


class PromptRefused(UpstreamError):
    """The server found a prompt too long. It may say how long its window is, and the prompt."""

    def __init__(self, message: str, window: int | None, tokens: int | None) -> None:
        super().__init__(message, ContextOverflow.status, ContextOverflow.code)
        self.window, self.tokens = window, tokens


class NotFound(WindowseatError, LookupError):
    """No memory or report has that id."""

    status = 404
    code = "not_found"


class StoreError(WindowseatError):
    """The store cannot be read or written."""

    status = 503
    code = "store_error"


class StoreTooNew(StoreError):
    """The store was written by a later version."""


def log_bug(error: Exception, consequence: str) -> str:
    """Logs an error that nobody expected, and returns a warning for the report. Any test that gets here fails.

    `consequence` ends the sentence "…, so". The error's own words stay out, since they may quote a chat.
    """
    warning = f"Windowseat met a bug ({type(error).__name__}), so {consequence}. Please report it with the log."
    frames = traceback.extract_tb(error.__traceback__)
    log.error("%s Traceback: %s", warning, " > ".join(f"{at.filename}:{at.lineno} {at.name}" for at in frames))
    return warning


def for_caller(error: Exception) -> WindowseatError:
    """The error itself if it was raised on purpose. Any other is logged as a bug."""
    return error if isinstance(error, WindowseatError) else WindowseatError(log_bug(error, "this request failed"))
