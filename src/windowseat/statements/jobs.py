"""Tells a program's job, whose messages are records to work on, from a person's own talk.

"Classify the ticket. Answer with one word." is a job. "No Markdown. Answer with few words." is as stern, and is none.
"""

from windowseat.statements.features import tokens_of
from windowseat.statements.networks import sigmoid, trained_grams

SAMPLE = 350  # characters
SURE_ENOUGH = 0.6


def chance_of_a_job(system_prompt: str) -> float:
    """0 while it is unsure, since a mistake would keep facts out of memory in every chat that has this prompt."""
    chance = sigmoid(trained_grams("jobs").logits([tokens_of(system_prompt[:SAMPLE])])).item()
    return chance if chance >= SURE_ENOUGH else 0


def job_score(by_system_prompt: float, has_schema: bool) -> float:
    """How far a request's shape is that of a job. Some assistants answer in JSON too."""
    return (2 * by_system_prompt + has_schema) / 3
