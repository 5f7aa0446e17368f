"""Replies that a server ends in good order, though they failed."""

import re

from windowseat.errors import UpstreamError

# Each server has its own words for a good end, so it is the bad ones that are listed.
FAILURE = re.compile("error|abort|cancel|fail|insufficient|timeout", re.IGNORECASE)


def raise_for_failure(reason: str) -> None:
    if FAILURE.search(reason):
        raise UpstreamError(
            f"The model server ended its reply with the reason {reason[:60]!r}. See its log, then try again."
        )


def nameless_call() -> UpstreamError:
    return UpstreamError("The model server sent a tool call that names no tool. See its log, then try again.")
