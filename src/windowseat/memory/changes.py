"""Among recalled passages, finds a value that the user changed later, though neither became a fact."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from windowseat.fitting import Passage
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY

COMPARED = 8  # of the user's best passages
SURE = 0.7


def newest_first(passages: Sequence[Passage], reader: Reader) -> list[Passage]:
    """The older one is marked, and ranks just below the newer."""
    own = [at for at, passage in enumerate(passages) if passage.speaker == "user" and not passage.outdated][:COMPARED]
    said = {at: reader.read(passages[at].text) for at in own}
    marked = list(passages)
    for old, new in permutations(own, 2):
        changes = [statement for statement in said[new] if statement.labels.reversal >= LIKELY]
        is_later = passages[old].order < passages[new].order and passages[old].name == passages[new].name
        if is_later and any(reader.relation(was, now).replaces >= SURE for now in changes for was in said[old]):
            best = max(marked[old].score, marked[new].score)
            marked[old], marked[new] = (
                replace(marked[old], changed=True, score=best * 0.999),
                replace(marked[new], score=best),
            )
    return sorted(marked, key=lambda passage: -passage.score)
