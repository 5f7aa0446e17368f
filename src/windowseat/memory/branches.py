"""Which messages a chat has left behind: a reply that was regenerated, or a message that was edited away."""

from collections.abc import Iterator, Sequence
from itertools import islice

from windowseat.memory.tree import MessageTree

LONGEST_UNNAMED = 8  # messages. Without the chat's name, a longer branch may be another chat that began alike.


def left_behind(tree: MessageTree, path: Sequence[bytes], is_named: bool) -> Iterator[bytes]:
    """`path` is the whole chat, up to its newest reply. That reply may yet be swapped for one of its rivals."""
    forks = tree.with_siblings.intersection(path[:-1]) if tree.with_siblings else ()
    on_path = set(path) if forks else set()
    for chosen in map(tree.messages.__getitem__, forks):
        for sibling in tree.children[chosen.parent or b""]:
            branch = list(islice(_branch(tree, sibling, on_path), None if is_named else LONGEST_UNNAMED + 1))
            is_same_chat = all(tree.messages[link].chat == chosen.chat for link in branch)
            if is_same_chat and (is_named or len(branch) <= LONGEST_UNNAMED):
                yield from branch


def _branch(tree: MessageTree, root: bytes, on_path: set[bytes]) -> Iterator[bytes]:
    waiting = [root]
    while waiting:
        if (link := waiting.pop()) not in on_path:
            yield link
            waiting += tree.children.get(link, ())
