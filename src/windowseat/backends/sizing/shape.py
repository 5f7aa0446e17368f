"""What a model takes in memory at a given window, on each of Ollama's engines.

benchmarks/kv_cache.py checks it. Where it errs low, the check after loading steps down.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

from windowseat.conversation import Json

Engine = Literal["ollama", "llama-server"]  # what runs GGUF models: the first before Ollama 0.30, then the second

BATCH = 512  # tokens that are read at once. Ollama takes more only with memory to spare.
PADDING = 256  # a cache holds a multiple of this many tokens
ELEMENT_BYTES = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
STATE_COPIES = 25  # Ollama's own engine keeps the checkpoints of a recurrent layer beside its state

# What the metadata leaves unsaid, by architecture.
FULL_LAYER_EVERY = {"gemma3": 6, "gptoss": 2, "gpt-oss": 2}
ONE_SLOT = re.compile(r"lfm2|mllama|nemotron_h|qwen3(5|next|vl)")
NOT_REWINDABLE = re.compile(r"\.(ssm|shortconv|wkv|kda)\.|\.sliding_window$")
# These two hold for Ollama's own engine only.
SLIDING_LAYERS_KEEP = {"gemma4": 4096, "gptoss": 4096, "gpt-oss": 4096}
FLASH_BY_DEFAULT = re.compile(r"gemma[34]$|glm4moelite|gpt-?oss|lfm2|mistral3|nemotron_h|olmo3|qwen3")


@dataclass(frozen=True)
class OllamaSettings:
    """The server's settings that bear on memory."""

    window: int = 0
    slots: int = 1
    cache_type: str = "f16"
    flash: bool | None = None  # None leaves it to the model
    overhead: int = 0  # bytes to leave free on each GPU
    engine: Engine = "llama-server"


@dataclass(frozen=True)
class Footprint:
    """The bytes that a loaded model takes."""

    weights: int
    cache: int
    work: int

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.work


@dataclass(frozen=True)
class Layer:
    """What one layer caches."""

    width: int = 0  # elements cached for each token
    span: int = 0  # the tokens that a sliding layer keeps
    state: int = 0  # 32-bit elements that a recurrent layer keeps, whatever the window
    latent: int = 0  # the elements of `width` that serve as both key and value

    def on_llama_server(self, window: int, slots: int, element_bytes: float) -> int:
        tokens = _padded(min(self.span + BATCH, window) if self.span else window)
        return slots * (int(tokens * self.width * element_bytes) + self.state * 4)

    def on_ollama(self, window: int, slots: int, element_bytes: float, least_span: int) -> int:
        span = max(self.span, least_span) if self.span else 0
        tokens = _padded(span * slots + BATCH) if 0 < span <= window else _padded(window) * slots
        return int(tokens * (self.width + self.latent) * element_bytes) + self.state * 4 * STATE_COPIES * slots


@dataclass(frozen=True)
class ModelShape:
    """The sizes of a model that bear on memory."""

    architecture: str
    weights: int
    trained: int
    layers: tuple[Layer, ...]
    heads: int
    vocabulary: int
    mlx: bool = False  # MLX has one slot, no quantised cache, and takes memory only as the prompt grows

    def cost(self, window: int, tuning: OllamaSettings) -> Footprint:
        if self.mlx:
            tuning = OllamaSettings()
        slots = 1 if ONE_SLOT.match(self.architecture) else tuning.slots
        flash_by_default = tuning.engine == "llama-server" or bool(FLASH_BY_DEFAULT.match(self.architecture))
        flash = flash_by_default if tuning.flash is None else tuning.flash
        element_bytes = ELEMENT_BYTES[tuning.cache_type if flash else "f16"]
        if tuning.engine == "llama-server":
            cache = sum(layer.on_llama_server(window, slots, element_bytes) for layer in self.layers)
        else:
            least_span = SLIDING_LAYERS_KEEP.get(self.architecture, 0)
            cache = sum(layer.on_ollama(window, slots, element_bytes, least_span) for layer in self.layers)
        # For each token of a batch: its logits or its attention scores, and its row of the mask.
        # Ollama plans for the scores unless flash attention is the architecture's default.
        tokens = window * slots
        scoring_heads = 0 if flash and flash_by_default else self.heads
        return Footprint(self.weights, cache, 4 * BATCH * (max(self.vocabulary, tokens * scoring_heads) + tokens))


def has_rewindable_cache(metadata: Json) -> bool:
    """Sliding-window and recurrent layers keep no cache to go back to."""
    return not any(NOT_REWINDABLE.search(key) for key in metadata)


def read_shape(metadata: Json, weights: int) -> ModelShape | None:
    """None if the metadata, which must have its arrays, does not describe the model's layers."""
    architecture = metadata.get("general.architecture", "")
    info = {key.removeprefix(f"{architecture}."): value for key, value in metadata.items() if value is not None}
    count = info.get("block_count")
    trained = info.get("context_length")
    if not (count and trained and info.get("embedding_length")):
        return None
    sharing = info.get("attention.shared_kv_layers", 0)  # the last layers read an earlier layer's cache
    layers = tuple(_layer(architecture, info, at) for at in range(int(count - sharing)))
    if not any(layer.width or layer.state for layer in layers):
        return None
    heads = max(_of_layer(info.get("attention.head_count", 0), at) for at in range(count))
    vocabulary = info.get("vocab_size") or len(info.get("tokenizer.ggml.tokens", ()))
    return ModelShape(architecture, weights, trained, layers, heads, vocabulary)


def _layer(architecture: str, info: Json, at: int) -> Layer:
    heads = _of_layer(info.get("attention.head_count", 0), at)
    cached_heads = _of_layer(info.get("attention.head_count_kv", heads), at)
    if not (heads and cached_heads) or (at + 1) % info.get("full_attention_interval", 1):
        return Layer(state=_recurrent_state(info))
    if "attention.key_length_mla" in info:  # one latent vector, with its position
        latent = info["attention.kv_lora_rank"]
        return Layer(latent + info["rope.dimension_count"], latent=latent)
    sliding = _slides(architecture, info, at)
    key, value = (
        info.get(f"{name}_swa" if sliding else name) or info.get(name) or info["embedding_length"] // heads
        for name in ("attention.key_length", "attention.value_length")
    )
    return Layer(cached_heads * (key + value), info["attention.sliding_window"] if sliding else 0)


def _slides(architecture: str, info: Json, at: int) -> bool:
    if not info.get("attention.sliding_window"):
        return False
    pattern = info.get("attention.sliding_window_pattern") or FULL_LAYER_EVERY.get(architecture, 1)
    return bool(_of_layer(pattern, at) if isinstance(pattern, list) else (at + 1) % pattern)


def _recurrent_state(info: Json) -> int:
    if length := info.get("shortconv.l_cache"):
        return int((length - 1) * info["embedding_length"])
    kernel, inner, size, groups = (
        int(info.get(f"ssm.{name}", 0)) for name in ("conv_kernel", "inner_size", "state_size", "group_count")
    )
    return max(kernel - 1, 0) * (inner + 2 * groups * size) + inner * size


def _of_layer(value: Any, at: int) -> int:
    """A figure is given once for all layers, or as a list."""
    return int(value[at % len(value)] if isinstance(value, list) else value)


def _padded(tokens: int) -> int:
    return -(-tokens // PADDING) * PADDING
