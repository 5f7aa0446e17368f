"""What a model takes in memory at a given window, from its GGUF metadata.

It follows Ollama 0.24, which benchmarks/kv_cache.py checks. Where it errs low, the check after loading steps down.
"""

import re
from dataclasses import dataclass
from typing import Any

from windowseat.conversation import Json

BATCH = 512  # tokens that are read at once
PADDING = 256  # a cache holds a multiple of this many tokens
ELEMENT_BYTES = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
STATE_COPIES = 25  # a recurrent layer's state, and the checkpoints that let a chat resume

# What the metadata leaves unsaid, by architecture.
FULL_LAYER_EVERY = {"gemma3": 6, "gptoss": 2, "gpt-oss": 2}
SLIDING_LAYERS_KEEP = {"gemma4": 4096, "gptoss": 4096, "gpt-oss": 4096}
FLASH_BY_DEFAULT = re.compile(r"gemma[34]$|glm4moelite|gpt-?oss|lfm2|mistral3|nemotron_h|olmo3|qwen3")
ONE_SLOT = re.compile(r"lfm2|mllama|nemotron_h|qwen3(5|next|vl)")


@dataclass(frozen=True)
class Tuning:
    """The server's settings that bear on memory."""

    window: int = 0
    slots: int = 1
    cache_type: str = "f16"
    flash: bool | None = None  # None leaves it to the model
    overhead: int = 0  # bytes to leave free on each GPU


@dataclass(frozen=True)
class Cost:
    weights: int
    cache: int
    work: int

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.work


@dataclass(frozen=True)
class Layer:
    width: int = 0  # elements cached for each token
    span: int = 0  # the tokens that a sliding layer keeps
    state: int = 0  # 32-bit elements that a recurrent layer keeps, whatever the window

    def cache(self, window: int, slots: int, element_bytes: float) -> int:
        slides = 0 < self.span <= window
        tokens = _padded(self.span * slots + BATCH) if slides else _padded(window) * slots
        return int(tokens * self.width * element_bytes) + self.state * 4 * STATE_COPIES * slots


@dataclass(frozen=True)
class Shape:
    architecture: str
    weights: int
    trained: int
    layers: tuple[Layer, ...]
    heads: int
    vocabulary: int

    def cost(self, window: int, tuning: Tuning) -> Cost:
        slots = 1 if ONE_SLOT.match(self.architecture) else tuning.slots
        flash_by_default = bool(FLASH_BY_DEFAULT.match(self.architecture))
        flash = flash_by_default if tuning.flash is None else tuning.flash
        element_bytes = ELEMENT_BYTES[tuning.cache_type if flash else "f16"]
        cache = sum(layer.cache(window, slots, element_bytes) for layer in self.layers)
        # For each token of a batch: its logits or its attention scores, and its row of the mask.
        # Ollama plans for the scores unless flash attention is the architecture's default.
        tokens, scoring_heads = window * slots, 0 if flash and flash_by_default else self.heads
        return Cost(self.weights, cache, 4 * BATCH * (max(self.vocabulary, tokens * scoring_heads) + tokens))


def read_shape(metadata: Json, weights: int) -> Shape | None:
    """None if the metadata, which must have its arrays, does not describe the model's layers."""
    architecture = metadata.get("general.architecture", "")
    info = {key.removeprefix(f"{architecture}."): value for key, value in metadata.items() if value is not None}
    count, trained = info.get("block_count"), info.get("context_length")
    if not (count and trained and info.get("embedding_length")):
        return None
    sharing = info.get("attention.shared_kv_layers", 0)  # the last layers read an earlier layer's cache
    layers = tuple(_layer(architecture, info, at) for at in range(int(count - sharing)))
    if not any(layer.width or layer.state for layer in layers):
        return None
    heads = max(_of_layer(info.get("attention.head_count", 0), at) for at in range(count))
    vocabulary = info.get("vocab_size") or len(info.get("tokenizer.ggml.tokens", ()))
    return Shape(architecture, weights, trained, layers, heads, vocabulary)


def _layer(architecture: str, info: Json, at: int) -> Layer:
    heads = _of_layer(info.get("attention.head_count", 0), at)
    cached_heads = _of_layer(info.get("attention.head_count_kv", heads), at)
    if not (heads and cached_heads) or (at + 1) % info.get("full_attention_interval", 1):
        return Layer(state=_recurrent_state(info))
    if "attention.key_length_mla" in info:  # one latent vector as the key, with its position, and again as the value
        return Layer(2 * info["attention.kv_lora_rank"] + info["rope.dimension_count"])
    sliding = _slides(architecture, info, at)
    key, value = (
        info.get(f"{name}_swa" if sliding else name) or info.get(name) or info["embedding_length"] // heads
        for name in ("attention.key_length", "attention.value_length")
    )
    span = max(info["attention.sliding_window"], SLIDING_LAYERS_KEEP.get(architecture, 0)) if sliding else 0
    return Layer(cached_heads * (key + value), span)


def _slides(architecture: str, info: Json, at: int) -> bool:
    if not info.get("attention.sliding_window"):
        return False
    pattern = info.get("attention.sliding_window_pattern") or FULL_LAYER_EVERY.get(architecture, 1)
    return bool(_of_layer(pattern, at) if isinstance(pattern, list) else (at + 1) % pattern)


def _recurrent_state(info: Json) -> int:
    kernel, inner, size, groups = (
        int(info.get(f"ssm.{name}", 0)) for name in ("conv_kernel", "inner_size", "state_size", "group_count")
    )
    return max(kernel - 1, 0) * (inner + 2 * groups * size) + inner * size


def _of_layer(value: Any, at: int) -> int:
    """A figure is given once for all layers, or as a list."""
    return int(value[at % len(value)] if isinstance(value, list) else value)


def _padded(tokens: int) -> int:
    return -(-tokens // PADDING) * PADDING
