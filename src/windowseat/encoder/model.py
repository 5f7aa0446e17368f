"""A sentence encoder in ONNX form, with its tokenizer."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from windowseat.encoder.layout import SENTENCEPIECE

LONGEST = 256  # tokens


class Encoder:
    """Turns texts into unit vectors. Threads may share one."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        onnxruntime.disable_telemetry_events()  # for Windows, and for a program that loaded it before Windowseat
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores belong to the chat model
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        positions = int(self._session.get_modelmeta().custom_metadata_map.get("positions", LONGEST))
        self._tokenize = open_tokenizer(tokenizer, min(positions, LONGEST))
        self._width = len(self._embed("."))

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """One at a time: in a batch, texts would share their int8 scales, and so change each other's vectors."""
        return np.array([self._embed(text) for text in texts], np.float32).reshape(len(texts), self._width)

    def _embed(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenize(text.encode(errors="replace").decode())], np.int64)  # JSON allows half an emoji
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})
        vector = np.atleast_2d(output[0][0]).mean(axis=0)  # a graph gives a vector for each token, or one for all
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-9), np.float32)


def open_tokenizer(file: Path, longest: int) -> Callable[[str], list[int]]:
    if file.name == SENTENCEPIECE:
        pieces = SentencePieceProcessor(model_proto=file.read_bytes())
        # XLM-RoBERTa numbers <s>, <pad>, </s> and <unk> from 0, and every other piece one higher than sentencepiece.
        return lambda text: [0, *(piece + 1 if piece else 3 for piece in pieces.encode(text)[: longest - 2]), 2]
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.enable_truncation(longest)
    tokenizer.no_padding()
    return lambda text: tokenizer.encode(text).ids
