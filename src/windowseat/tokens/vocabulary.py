"""A model's tokenizer, from its GGUF metadata or its tokenizer.json. The only module that knows `tokenizers`."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from windowseat.language import well_formed
from windowseat.memo import memoized
from windowseat.tokens.meter import by_sample
from windowseat.tokens.splits import ADDS_BOS, SPLITS, WHOLE_WORDS_FIRST

UNKNOWN, CONTROL, USER_DEFINED = 2, 3, 4
TAG = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]+\]")
SPACED_TAG = re.compile(rf"({TAG.pattern})\s+", re.ASCII)
KEEP_SPACE = {"<unk>", "<s>", "<|endoftext|>"}


class Vocabulary:
    """A model's own tokenizer."""

    def __init__(self, tokenizer: Tokenizer, special: Collection[str], bos: str, adds_bos: bool) -> None:
        self._tokenizer = tokenizer
        self._special = frozenset(special)
        self.bos = bos
        self.adds_bos = adds_bos
        self.count = memoized(partial(by_sample, lambda text: len(self.ids(text))))

    def count_prompt(self, rendered: str) -> int:
        """No token spans a control token, so the pieces between them are counted apart, and each only once."""
        cuts = [0, *(tag.start() for tag in TAG.finditer(rendered) if tag[0] in self._special), len(rendered)]
        return int(self.adds_bos) + sum(self.count(rendered[start:end]) for start, end in pairwise(cuts))

    def stripped(self, rendered: str) -> str:
        """Without the white space after each control token, which llama.cpp drops for a model named Phi-3."""
        strips = self._special - KEEP_SPACE
        return SPACED_TAG.sub(lambda tag: tag[1] if tag[1] in strips else tag[0], rendered)

    def ids(self, text: str) -> list[int]:
        # The batch call lets go of the GIL and skips the offsets.
        (encoding,) = self._tokenizer.encode_batch_fast([well_formed(text)], add_special_tokens=False)
        return list(encoding.ids)


def read_vocabulary(metadata: Mapping[str, Any]) -> Vocabulary | None:
    """None for a kind of vocabulary that we cannot rebuild."""
    info = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    tokens = info.get("tokens")
    kind = info.get("model")
    pre = info.get("pre") or "default"
    if not tokens:
        return None
    ids = {token: at for at, token in enumerate(tokens)}
    merges = [_pair(merge) for merge in info.get("merges") or ()]
    merges = [(left, right) for left, right in merges if left in ids and right in ids and left + right in ids]
    if kind == "gpt2" and merges and pre in SPLITS:
        tokenizer = _byte_level(ids, merges, pre)
    elif kind in ("gemma4", "llama") and merges and "gemma4" in (kind, pre):
        tokenizer = _sentence_piece(ids, merges, space_first=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\n+"), "isolated")
    elif kind == "llama" and info.get("scores"):
        tokenizer = _sentence_piece(ids, _merges_by_score(ids, info["scores"]), info.get("add_space_prefix", True))
    else:
        return None
    kinds = zip(tokens, info.get("token_type") or (), strict=False)
    special = [token for token, token_type in kinds if token_type in (UNKNOWN, CONTROL, USER_DEFINED)]
    tokenizer.add_special_tokens([AddedToken(token, normalized=False) for token in special])
    bos_id = info.get("bos_token_id", -1)
    bos = tokens[bos_id] if bos_id in range(len(tokens)) else ""
    return Vocabulary(tokenizer, special, bos, info.get("add_bos_token", kind != "gpt2" or pre in ADDS_BOS))


def read_tokenizer_json(text: str, adds_bos: bool) -> Vocabulary | None:
    """None for a file that this version of `tokenizers` cannot read."""
    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception:  # it raises nothing narrower
        return None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    special = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    return Vocabulary(tokenizer, special, "", adds_bos)


def _pair(merge: str) -> tuple[str, str]:
    left, _, right = merge[1:].partition(" ")
    return merge[:1] + left, right


def _byte_level(ids: dict[str, int], merges: list[tuple[str, str]], pre: str) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=pre in WHOLE_WORDS_FIRST))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in SPLITS[pre]]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
    return tokenizer


def _sentence_piece(ids: dict[str, int], merges: list[tuple[str, str]], space_first: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ids, merges, byte_fallback=True))
    prefix = [normalizers.Prepend("▁")] if space_first else []
    tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", "▁")])
    return tokenizer


def _merges_by_score(ids: dict[str, int], scores: list[float]) -> list[tuple[str, str]]:
    """SentencePiece joins whichever neighbours make the best-scored token: BPE with the merges left unsaid."""
    best_first = sorted(ids, key=lambda token: -scores[ids[token]])
    pairs = ((token[:at], token[at:]) for token in best_first for at in range(len(token) - 1, 0, -1))
    return [(left, right) for left, right in pairs if left in ids and right in ids]
