"""The training data shares no sentence with what it is judged by, and the shipped weights keep their quality."""

import ast
import re
import sys
from pathlib import Path

import pytest

from windowseat.language import sentences

ROOT = Path(__file__).parents[1]
TELLING = 12  # bytes. Any two chats share a "thanks" or a "yes please".


def wordings(texts):
    found = (re.sub(r"[\W_]+", " ", sentence.casefold()).strip() for text in texts for sentence in sentences(text))
    return {wording for wording in found if len(wording.encode()) >= TELLING}


def said_in(part):
    for path in (ROOT / "training" / part).glob("*/*.tsv"):
        for role, *columns in (row.split("\t") for row in path.read_text("utf-8").splitlines() if row):
            is_set_up = path.parent.name == "systems" or (path.parent.name in ("lives", "chats") and role in ("P", "S"))
            texts = columns[1:] if path.parent.name in ("lives", "chats") else columns
            yield from () if is_set_up else (text.replace("\\n", "\n") for text in texts)


def said_in_the_tests():
    for path in (ROOT / "tests").rglob("*.py"):
        constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
        yield from (value for value in constants if isinstance(value, str))


@pytest.fixture(scope="module")
def trained_on():
    return wordings(said_in("train"))


@pytest.mark.parametrize("judge", ["dev", "test", "pytest"])
def test_no_sentence_that_judges_the_reader_is_in_its_training_data(trained_on, judge):
    judging = wordings(said_in_the_tests() if judge == "pytest" else said_in(judge))
    assert len(judging) > 1000 and judging & trained_on == set()


@pytest.mark.parametrize("judge", ["dev", "test", "pytest"])
def test_no_system_prompt_that_judges_is_in_the_training_data(judge):
    """As a whole, since all share stock sentences."""

    def prompts(part):
        files = (ROOT / "training" / part / "systems").glob("*.tsv")
        return {row.split("\t")[1] for file in files for row in file.read_text("utf-8").splitlines()}

    judging = set(said_in_the_tests()) if judge == "pytest" else prompts(judge)
    assert len(judging) > 100 and judging & prompts("train") == set()


FLOORS = {  # precision and recall, a little under what the shipped weights reach
    "in the timeline": (0.85, 0.85),
    "listed as a fact": (0.8, 0.55),
    "not theirs, and left out": (1, 0.72),
    "shown with its change": (0.52, 0.68),
    "off the record": (0.75, 0.85),
}


def test_the_shipped_weights_keep_their_precision_and_recall(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "training"), *sys.path])
    import data
    from encoding import default_encoder
    from score_reader import figures, whole_path

    outcomes = list(whole_path(data.lives("dev")[::2], default_encoder()))
    for row, floors in FLOORS.items():
        *reached, _ = figures([outcome for name, _, outcome in outcomes if name == row])
        assert all(figure >= floor for figure, floor in zip(reached, floors, strict=True)), (row, reached)
