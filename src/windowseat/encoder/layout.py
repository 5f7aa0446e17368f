"""The files of a model, and which of them to use."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from windowseat.errors import WindowseatError

ONNX = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
SAFETENSORS = "model.safetensors"
TOKENIZER = "tokenizer.json"
SENTENCEPIECE = "sentencepiece.bpe.model"
CONFIG = "config.json"
POOLING = "1_Pooling/config.json"
MODULES = "modules.json"
CONVERTED_FROM = (SAFETENSORS, TOKENIZER, SENTENCEPIECE, CONFIG, POOLING)
WEIGHTS = "model.onnx"  # in the cache

MEAN, CLS = "pooling_mode_mean_tokens", "pooling_mode_cls_token"


class EncoderError(WindowseatError):
    """The model cannot be had, or cannot be run."""


def choose_weights(name: str, files: Collection[str], fetch: Callable[[str], Path]) -> str:
    """Fetches only settings, so that a model of the wrong kind is refused before its download."""
    onnx = next((file for file in ONNX if file in files), None)
    if TOKENIZER not in files or not (onnx or {SAFETENSORS, CONFIG} <= set(files)):
        raise EncoderError(
            f"{name} must hold {TOKENIZER}, and either {SAFETENSORS} with {CONFIG} or one of {', '.join(ONNX)}. "
            "Add what is missing, or set `embedder` to another model."
        )
    # A multilingual model is mostly vocabulary. Converted, it takes a fraction of the memory of its published ONNX.
    if onnx and not {SAFETENSORS, CONFIG, SENTENCEPIECE} <= set(files):
        return onnx
    settings = {file: read_json(fetch(file)) for file in (CONFIG, POOLING, MODULES) if file in files}
    if not (obstacle := _obstacle(settings)):
        return SAFETENSORS
    if onnx:
        return onnx
    raise EncoderError(
        f"{name} cannot be converted, as it has {obstacle}. "
        "Set `embedder` to a plain BERT or XLM-RoBERTa model, or to one with ONNX weights."
    )


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise EncoderError(f"{file} is not JSON ({error}). Replace it with a good copy.") from error


def _obstacle(settings: dict[str, Any]) -> str | None:
    config = {"model_type": None, "hidden_act": "gelu", "position_embedding_type": "absolute"} | settings[CONFIG]
    known = {"model_type": ("bert", "xlm-roberta"), "hidden_act": ("gelu",), "position_embedding_type": ("absolute",)}
    for key, values in known.items():
        if config[key] not in values:
            return f"the {key} {config[key]}"
    modes = [key for key, on in settings.get(POOLING, {MEAN: True}).items() if key.startswith("pooling_mode") and on]
    if modes not in ([MEAN], [CLS]):
        return " and ".join(modes) or "no pooling mode"
    for module in settings.get(MODULES, []):
        if (kind := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            return f"a {kind} module"
    return None
