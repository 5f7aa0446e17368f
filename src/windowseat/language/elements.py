"""Programs put context before a message in tags: reminders, a list of attachments, a transcript."""

import re

OPENING_TAG = re.compile(r"\s*<([\w-]+)[^<>]*>")


def after_elements(text: str) -> str:
    """What follows the elements that a text opens with, or the text itself if nothing does."""
    start = 0
    while (tag := OPENING_TAG.match(text, start)) and (end := text.find(closing := f"</{tag[1]}>", tag.end())) > 0:
        start = end + len(closing)
    return text[start:].strip() or text.strip()
