"""Decides what the model gets to read. No I/O, clock or model.

For any conversation and budget, `fit_conversation` raises `ContextOverflow` or returns a fitting where:
- the prompt and the reply's reserve are within the window, by the meter;
- the system prompt, the pins and the latest user message are whole, and a call stays with its results;
- the report accounts for every message and every tool;
- if the given epoch still fits, the prompt starts as that epoch's prompts did.

Without an epoch, the result depends on the input alone.
"""

from windowseat.fitting.budget import Budget
from windowseat.fitting.epoch import Epoch, Fitting, fit_conversation
from windowseat.fitting.moving import with_moving_last
from windowseat.fitting.plan import FitInput
from windowseat.fitting.report import Report, report, summary

__all__ = [
    "Budget",
    "Epoch",
    "FitInput",
    "Fitting",
    "Report",
    "fit_conversation",
    "report",
    "summary",
    "with_moving_last",
]
