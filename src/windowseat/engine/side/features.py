"""The features by which side requests are known. A change here, or to the concepts, needs `make train`."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import combinations, pairwise, product

from windowseat.conversation import Conversation, Text
from windowseat.language.elements import after_elements

SCANNED = 1500  # characters at each end of a text
HEAD = 450  # characters
TAIL = 300  # characters
STEM = 8  # letters
# Beside the wording, whose values make a unit vector:
CONCEPT = 0.2
PAIR = 0.1

ROLE = r"(?:user|human|assistant|ai|bot)"
MATERIAL = {
    "transcript": re.compile(rf'^[\W_]{{0,6}}(?:role": ?")?{ROLE}(?:[*\]]{{0,2}}:|[>\]"]|$).*', re.I | re.M),
    "diff": re.compile(r"^(?:diff --git |@@ |--- \S|\+\+\+ \S|-.*\n\+).*(?:\n(?:[-+ @]|diff |index ).*)*", re.M),
}
QUOTATION = re.compile(r'(```|""").*?\1', re.S)
SYLLABLES = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
WORD = re.compile(rf"[{SYLLABLES}]|[^\W\d_{SYLLABLES}]+|[?？{{<\[#]")

Features = dict[str, float]


def features(conversation: Conversation) -> Iterator[tuple[str, Features]]:
    """For each text that may be a program's instruction: where it stands, and its features.

    A text that names nothing that programs ask for, and comes with no material, is no instruction.
    """
    last = conversation.messages[-1]
    if last.role != "user":  # a step of a tool loop, or a reply to go on with
        return
    is_lone = len(conversation.messages) == 1
    parts = [part for part in last.parts[last.last_from :] if isinstance(part, Text) and not part.pasted]
    said = "".join(part.text for part in parts if not part.aside)
    material = [kind for kind, pattern in MATERIAL.items() if pattern.search(_ends(said))]
    texts = {"lone" if is_lone else "later": after_elements(said)}
    if is_lone and conversation.system:
        texts["system"] = conversation.system.text
    if last.asides and not (said.strip() or conversation.tools):  # else it is a note that comes with every turn
        texts["aside"] = last.asides[-1]
    for place, text in texts.items():
        if found := _features_of(_wording(text), place, material):
            yield place, found


def _features_of(wording: str, place: str, material: list[str]) -> Features:
    grams = _grams(wording[:HEAD])
    if not _concepts_in(grams, "products"):  # the instruction may follow its material
        grams |= _grams(wording[HEAD:][-TAIL:])
    products = _concepts_in(grams, "products")
    if not (products or (material and grams)):
        return {}
    general = ["product" if products else "no product", *_concepts_in(grams, "manner"), place, *material]
    if len(wording) > HEAD:
        general.append("long")
    pairs = [*combinations(general, 2), *product(products, general[1:])]
    return {
        **dict.fromkeys(grams, len(grams) ** -0.5),
        **{f"={name}": CONCEPT for name in (*products, *general)},
        **{f"={one}+{other}": PAIR for one, other in pairs},
    }


def _wording(text: str) -> str:
    """The text without its quotations, chats and patches, which tell nothing of the request."""
    text = QUOTATION.sub("", _ends(text))
    for pattern in MATERIAL.values():
        if found := list(pattern.finditer(text)):
            text = text[: found[0].start()] + text[found[-1].end() :]
    return text


def _ends(text: str) -> str:
    return text if len(text) <= 2 * SCANNED else f"{text[:SCANNED]}\n{text[-SCANNED:]}"


def _words(text: str) -> list[str]:
    return [word[:STEM] for word in WORD.findall(text.lower())]


def _grams(text: str) -> set[str]:
    words = _words(text)
    return {*words, *map(" ".join, pairwise(["^", *words]))}


def _concepts_in(grams: set[str], group: str) -> list[str]:
    return [name for name, own in _concepts(group).items() if not own.isdisjoint(grams)]


@cache
def _concepts(group: str) -> dict[str, set[str]]:
    written = tomllib.loads(files(__package__).joinpath("concepts.toml").read_text("utf-8"))[group]
    return {name: {" ".join(_words(entry)) for entry in entries.split(",")} for name, entries in written.items()}
