"""`fit()`: the door that needs no server and no disk."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from windowseat.conversation import Prompt
from windowseat.errors import InvalidRequest
from windowseat.fitting import Budget, FitInput, Report, fit_conversation, report
from windowseat.fitting.budget import TIERS
from windowseat.tokens import Estimate, Meter
from windowseat.wire.fields import expect
from windowseat.wire.messages import read_conversation, write_messages


@dataclass(frozen=True)
class Fitted:
    """What to send. `options` is for an Ollama client, `max_tokens` for any other."""

    messages: list[Any]
    tools: list[Any] | None
    window: int
    max_tokens: int
    report: Report
    id: str | None = None  # for `seat.observe`

    @property
    def options(self) -> dict[str, int]:
        return {"num_ctx": self.window, "num_predict": self.max_tokens}


def fit(
    messages: Iterable[Any],
    *,
    window: int,
    tools: Iterable[Any] | None = None,
    tool_choice: Mapping[str, Any] | str | None = None,
    system: Mapping[str, str] | str | None = None,
    max_tokens: int | None = None,
    thinking: bool = False,
    tool_bias: bool = False,
    counter: Callable[[str], int] | None = None,
) -> Fitted:
    """Fits a chat into `window` tokens, leaving room for the reply. The input is never changed.

    Messages and tools are OpenAI's or Ollama's, as dicts or as their clients' objects. `system` is a
    prompt, or its tiers by name. `counter` returns the tokens in a text; without it they are estimated.

    Raises `ContextOverflow` if what must arrive whole cannot fit, and `InvalidRequest` for bad input.
    """
    if max_tokens is not None and expect(max_tokens, int, "max_tokens") < 1:
        raise InvalidRequest(f"max_tokens must be 1 or more, not {max_tokens}. For no limit, leave it out.")
    budget = Budget(expect(window, int, "window"), max_tokens, thinking)
    conversation = read_conversation(plain(messages), plain(tools), tool_choice)
    meter = Meter(cache(counter), "custom") if counter else Meter(Estimate())
    inputs = FitInput(replace(conversation, tiers=read_tiers(system)), budget, meter, tool_bias=tool_bias)
    fitting = fit_conversation(inputs)
    return fitted(fitting.prompt, report(fitting))


def fitted(prompt: Prompt, account: Report) -> Fitted:
    try:
        messages, tools = deepcopy((write_messages(prompt.messages), [tool.wire for tool in prompt.tools]))
    except RecursionError:
        raise InvalidRequest("A field is nested too deeply to copy. Flatten it, or leave it out.") from None
    return Fitted(messages, tools or None, account["window"], account["max_tokens"], account, account.get("id"))


def plain(items: object) -> Any:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        return items
    return [item.model_dump(exclude_none=True) if hasattr(item, "model_dump") else item for item in items]


def read_tiers(system: Mapping[str, str] | str | None) -> dict[str, str]:
    if not system:
        return {}
    if not isinstance(system, Mapping):
        return {"full": expect(system, str, "system")}
    if unknown := system.keys() - TIERS.keys():
        raise InvalidRequest(f"system has the unknown tier {unknown.pop()!r}. Use one of: {', '.join(TIERS)}.")
    return {tier: expect(text, str, f"system[{tier!r}]") for tier, text in system.items()}
