"""Converts the safetensors in one folder to an ONNX model in another. It is a program, so its memory is given back."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx  # also teaches numpy bfloat16
from safetensors import safe_open

from windowseat.encoder.graph import Array, Bert
from windowseat.encoder.layout import CLS, CONFIG, POOLING, SAFETENSORS, SENTENCEPIECE, TOKENIZER, WEIGHTS, read_json
from windowseat.encoder.model import LONGEST, open_tokenizer

PROBE = "The Café opens at 9. Где ключ? 열쇠 어디 있어? 鍵はどこ？ أين المفتاح؟ चाबी कहाँ है?"


def convert(source: Path, target: Path) -> None:
    tokenizer = _lightest_tokenizer(source)
    shutil.copyfile(tokenizer, target / tokenizer.name)

    def weight(name: str) -> Array:
        with safe_open(source / SAFETENSORS, "numpy") as file:
            stored = {key.removeprefix("bert.").removeprefix("roberta."): key for key in file.keys()}  # noqa: SIM118
            return np.asarray(file.get_tensor(stored.get(name, name)), np.float32)

    first_token = (source / POOLING).exists() and read_json(source / POOLING).get(CLS, False)
    model = Bert(read_json(source / CONFIG), weight).build(first_token)
    # ONNX Runtime maps external data, so only the words that are used take memory.
    onnx.save(model, target / WEIGHTS, save_as_external_data=True, location="model.data")


def _lightest_tokenizer(source: Path) -> Path:
    """Sentencepiece takes far less memory, but only tokenizer.json says how a model numbers the pieces."""
    light, full = source / SENTENCEPIECE, source / TOKENIZER
    agree = light.exists() and open_tokenizer(light, LONGEST)(PROBE) == open_tokenizer(full, LONGEST)(PROBE)
    return light if agree else full


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
