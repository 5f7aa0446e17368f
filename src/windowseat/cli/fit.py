import json

from windowseat.cli.chat_file import read_chat_file
from windowseat.cli.drawing import budget_bar, changes
from windowseat.cli.terminal import console
from windowseat.fitting.budget import COMFORTABLE_WINDOW
from windowseat.library.fit import fit
from windowseat.settings import Settings
from windowseat.wire.fields import optional, positive, without


def run(file: str, settings: Settings, as_json: bool) -> None:
    body = read_chat_file(file)
    options = optional(body, "options", dict) or {}
    limits = positive(body, "max_completion_tokens"), positive(body, "max_tokens"), positive(options, "num_predict")
    fitted = fit(
        body["messages"],
        window=settings.window or positive(options, "num_ctx") or COMFORTABLE_WINDOW,
        tools=body.get("tools"),
        tool_choice=body.get("tool_choice"),
        system=body.get("system"),
        max_tokens=next(filter(None, limits), None),
        thinking=bool(body.get("think")),
        tool_bias=settings.policy("").tool_bias,
    )
    if as_json:
        print(json.dumps(without(vars(fitted), "id") | {"options": fitted.options}, indent=2))
    else:
        terminal = console()
        terminal.print(budget_bar(fitted.report, terminal), changes(fitted.report))
