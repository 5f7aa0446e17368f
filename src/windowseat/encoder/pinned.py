"""The default encoder at one commit. The reader was trained on its vectors, so it must not change under a user."""

from collections.abc import Mapping
from dataclasses import dataclass

from windowseat.encoder.layout import CONFIG, POOLING, SAFETENSORS, SENTENCEPIECE, TOKENIZER, WEIGHTS


@dataclass(frozen=True)
class Pin:
    """A commit, and all that is needed to fetch and check its files without asking the hub about them."""

    commit: str
    files: Mapping[str, tuple[int, str]]  # the size and the SHA-256 of each
    converted: Mapping[str, str]  # the SHA-256 of what they become, for a cache that has no checksums of its own


PINNED = {
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Pin(
        commit="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        files={
            SAFETENSORS: (470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
            TOKENIZER: (9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
            SENTENCEPIECE: (5_069_051, "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"),
            CONFIG: (645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
            POOLING: (190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"),
        },
        converted={
            WEIGHTS: "7d234395786339883048c8aff4f26de67129713bbd88eee71b869140ba327558",
            "model.data": "2da3ebabd134983b83b48ec4921e7ecc927f842bdbaf61df3c987b7e27c8a5ee",
            SENTENCEPIECE: "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865",
        },
    )
}
