"""A sentence-embedding model in ONNX form, from a folder or from the Hugging Face hub."""

import logging
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer

from windowseat.recall.index import Floats

log = logging.getLogger("windowseat")

WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
LONGEST = 256  # tokens


class OnnxModel:
    def __init__(self, name: str) -> None:
        folder = Path(name).expanduser()
        weights, tokenizer = _in_folder(folder) if folder.is_dir() else _from_hub(name)
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(LONGEST)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores belong to the chat model
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def __call__(self, texts: list[str]) -> Floats:
        """One at a time: on a CPU, padding a batch costs more than batching saves."""
        return np.stack([self._embed(text) for text in texts])

    def _embed(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {wanted.name: inputs[wanted.name] for wanted in self._session.get_inputs()})
        return np.asarray(np.atleast_2d(output[0][0]).mean(axis=0), np.float32)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    for name in WEIGHTS:
        if (folder / name).exists() and (folder / "tokenizer.json").exists():
            return folder / name, folder / "tokenizer.json"
    raise FileNotFoundError(f"{folder} must hold tokenizer.json and one of {', '.join(WEIGHTS)}")


def _from_hub(repository: str) -> tuple[Path, Path]:
    import huggingface_hub as hub

    for name in WEIGHTS:
        cached = [hub.try_to_load_from_cache(repository, file) for file in (name, "tokenizer.json")]
        if all(isinstance(file, str) for file in cached):
            return Path(str(cached[0])), Path(str(cached[1]))
    log.warning("Downloading the embedding model %s from Hugging Face, once. `embedder = none` skips it.", repository)
    tokenizer = hub.hf_hub_download(repository, "tokenizer.json")
    for name in WEIGHTS:
        if hub.file_exists(repository, name):
            return Path(hub.hf_hub_download(repository, name)), Path(tokenizer)
    raise FileNotFoundError(f"{repository} has none of {', '.join(WEIGHTS)}")
