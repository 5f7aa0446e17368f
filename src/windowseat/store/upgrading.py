"""Brings items of the formats 1 and 2 up to date, for the migration and for the exports of those releases.

Those releases ended a fact when they guessed that another replaced it, or when there were too many. Both come back:
the guess becomes a link.
"""

from collections.abc import Mapping

from windowseat.conversation import Json
from windowseat.language import terms

ONE_VALUE = "name age birthday origin phone email address home job employer partner diet car bond feeling trust".split()
SLOTS = {"allergies": "allergy", "conditions": "health"}  # as format 1 called them
WORTH, WORTH_OF_EVICTED = 0.9, 0.5


def upgrade(items: list[Json], texts: Mapping[bytes, str]) -> None:
    """Changes one scope's rows, which are in the order of entry. `texts` has the messages that they came from."""
    by_id = {item["id"]: item for item in items}
    for item in items:
        is_marked = item["pin"] or item["origin"] == "manual" or item["ended"] in ("unpinned", "set_aside")
        item.update(links=[], edited=item["time"] if is_marked else None)
        item["worth"] = WORTH_OF_EVICTED if item["ended"] == "evicted" else WORTH
        if item["start"] is None:
            _find_span(item, texts.get(item["link"], ""))
    for at, item in enumerate(items):
        if item["ended"] == "superseded":
            later = by_id.get(item["replaced_by"]) if item["replaced_by"] else _successor(item, items[at + 1 :])
            if later:
                later["links"].append([item["id"], 0.0, 1.0])
            item["ended"] = None
            if later and later["origin"] == "manual":
                item.update(ended="corrected", edited=later["time"])
        elif item["ended"] == "evicted":
            item["ended"] = None
    for item in items:
        item["slot"] = SLOTS.get(item["slot"], item["slot"])
        del item["replaced_by"]


def _find_span(item: Json, message: str) -> None:
    if (start := message.replace("\xa0", " ").replace("\n", " ").find(item["text"])) >= 0:
        item.update(start=start, stop=start + len(item["text"]))


def _successor(old: Json, later: list[Json]) -> Json | None:
    """Format 1 did not say what replaced an item. It is the next of its slot, or for a pin the most alike."""
    rivals = [item for item in later if (item["kind"], item["slot"]) == (old["kind"], old["slot"])]
    words = set() if old["slot"] in ONE_VALUE else terms(old["text"])
    return max(rivals, key=lambda item: len(words & terms(item["text"])), default=None)
