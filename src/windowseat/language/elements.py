"""Programs put context before a message in tags: reminders, a list of attachments, a transcript."""

import re

MOST_ELEMENTS = 100
OPENING_TAG = re.compile(r"\s*<([\w-]+)[^<>]*>")


def after_elements(text: str) -> str:
    """What follows the elements that a text opens with, or the text itself if nothing does."""
    start = 0
    for _ in range(MOST_ELEMENTS):
        tag = OPENING_TAG.match(text, start)
        if not tag:
            break
        closing = f"</{tag[1]}>"
        end = text.find(closing, tag.end())
        if end < 0:
            break
        start = end + len(closing)
    return text[start:].strip() or text.strip()
