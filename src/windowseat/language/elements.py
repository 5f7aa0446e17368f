"""Programs put context before a message in tags: reminders, a list of attachments, a transcript."""

import re

MOST_ELEMENTS = 100
OPENING_TAG = re.compile(r"\s*<([\w-]+)[^<>]*>")


def after_elements(text: str) -> str:
    """What follows the elements that a text opens with, or the text itself if nothing does."""
    start = 0
    for _ in range(MOST_ELEMENTS):
        if not (tag := OPENING_TAG.match(text, start)) or (end := text.find(closing := f"</{tag[1]}>", tag.end())) < 0:
            break
        start = end + len(closing)
    return text[start:].strip() or text.strip()
