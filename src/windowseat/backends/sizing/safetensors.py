"""Ollama runs safetensors models on MLX. Their metadata omits the layers, so the tensors' sizes stand in."""

import re
from collections import Counter
from collections.abc import Sequence

from windowseat.backends.sizing.shape import Layer, ModelShape
from windowseat.conversation import Json

SLIDING = re.compile(r"gemma[2-4]|gpt_oss|cohere2|olmo3")  # Ollama shows no sign of it but the architecture
RECURRENT = re.compile(r"qwen3_(5|next)|lfm2|nemotron_h")
CACHED = re.compile(r"layers\.(\d+)\.(?:self_attn|mixer)\.(?:k_proj|v_proj|kv_a_proj_with_mqa)\.weight$")
NOT_THE_TEXT_MODEL = re.compile(r"vision|visual|audio|mtp|draft")


def has_rewindable_cache(metadata: Json) -> bool:
    architecture = metadata.get("general.architecture", "")
    return not (SLIDING.match(architecture) or RECURRENT.match(architecture))


def read_shape(metadata: Json, tensors: Sequence[Json], weights: int) -> ModelShape | None:
    """None for a sliding-window model, whose tensors do not show how little it caches."""
    architecture = metadata.get("general.architecture", "")
    widths: Counter[str] = Counter()
    for tensor in tensors:
        if (layer := CACHED.search(tensor["name"])) and not NOT_THE_TEXT_MODEL.search(tensor["name"]):
            widths[layer[1]] += tensor["shape"][0]
    trained = metadata.get(f"{architecture}.context_length")
    if SLIDING.match(architecture) or not (widths and trained):
        return None
    vocabulary = metadata.get(f"{architecture}.vocab_size", 0)
    return ModelShape(architecture, weights, trained, tuple(map(Layer, widths.values())), 0, vocabulary, mlx=True)
