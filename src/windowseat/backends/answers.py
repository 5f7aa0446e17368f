"""The shape of each server's answer, as far as we read it, so that an odd one is named and never half read.

A shape is a type, a list of one shape, or a dict of shapes. A key that ends in "!" must be there.
"""

from typing import Any

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest
from windowseat.wire.fields import expect

LARGEST = 2**53
LOGPROBS: list[Json] = [{"top_logprobs": list}]
DETAILS = dict.fromkeys(("cached_tokens", "cache_write_tokens", "reasoning_tokens"), int)
REASONING = {"thinking": str, "reasoning": str, "reasoning_content": str}

OPENAI_CALL = {"index": int, "id": str, "function": {"name": str}}
OPENAI_MESSAGE = {"content": str, "refusal": str, "tool_calls": [OPENAI_CALL], **REASONING}
OPENAI_CHOICE = {"delta": OPENAI_MESSAGE, "message": OPENAI_MESSAGE, "text": str, "finish_reason": str}
OPENAI_EVENT = {
    "choices": [OPENAI_CHOICE | {"logprobs": {"content": LOGPROBS}}],
    "usage": {"prompt_tokens": int, "completion_tokens": int}
    | {f"{side}_tokens_details": DETAILS for side in ("prompt", "completion")},
}
RESPONSES_EVENT = {
    "type!": str,
    "delta": str,
    "item": dict.fromkeys(("type!", "name", "call_id"), str),
    "response": {
        "error": dict,
        "incomplete_details": {"reason": str},
        "usage": {
            "input_tokens": int,
            "output_tokens": int,
            "input_tokens_details": DETAILS,
            "output_tokens_details": DETAILS,
        },
    },
}

OLLAMA_MESSAGE = {"content": str, "thinking": str, "tool_calls": [{"id": str, "function!": {"name!": str}}]}
OLLAMA_EVENT = {
    "message": OLLAMA_MESSAGE,
    "logprobs": LOGPROBS,
    "done": bool,
    "_debug_info": {"rendered_template": str},
    **dict.fromkeys(("response", "thinking", "done_reason"), str),
    **dict.fromkeys(("prompt_eval_count", "prompt_eval_cached_count", "eval_count"), int),
}
OLLAMA_MODEL = {"name!": str, "modified_at": str, "details": dict, "size": int, "size_vram": int, "context_length": int}

CLAUDE_USAGE = dict.fromkeys(
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"), int
)
CLAUDE_EVENT = {
    "message": {"usage": CLAUDE_USAGE},
    "usage": CLAUDE_USAGE,
    "content_block": dict.fromkeys(("type!", "id", "name", "thinking", "signature"), str),
    "delta": dict.fromkeys(("text", "thinking", "signature", "partial_json", "stop_reason", "stop_sequence"), str),
}
CLAUDE_MODEL = {
    "max_input_tokens": int,
    "max_tokens": int,
    "capabilities": {"thinking": {"types": {"adaptive": dict}}, "effort": dict},
}

# By how the route ends. The first that matches applies.
SHAPES: dict[str, Json] = {
    "/api/chat": OLLAMA_EVENT,
    "/api/generate": OLLAMA_EVENT,
    "/api/tags": {"models": [OLLAMA_MODEL]},
    "/api/ps": {"models": [OLLAMA_MODEL]},
    "/api/version": {"version": str},
    "/api/embed": {"embeddings!": [[float]]},
    "/api/show": {
        "model_info": {"general.architecture": str},
        "details": dict,
        "capabilities": [str],
        **dict.fromkeys(("parameters", "system", "template", "modified_at"), str),
    },
    "/api/v1/models": {  # LM Studio
        "models": [{"key!": str, "loaded_instances": [{"id!": str, "config!": {"context_length": int}}]}]
    },
    "/props": {
        "default_generation_settings": {"n_ctx": int},
        "total_slots": int,
        "model_path": str,
        "modalities": dict,
    },
    "/true_max_context_length": {"value": int},  # KoboldCpp
    "/tokencount": {"value!": int, "prompt": str},
    "/apply-template": {"prompt": str},
    "/tokenize": {"tokens": list, "count": int},
    "/completion": {"content": str, "stop": bool, "tokens_evaluated": int, "tokens_predicted": int},
    "/completions": OPENAI_EVENT,
    "/responses": RESPONSES_EVENT,
    "/embeddings": {"data!": [{"embedding!": [float]}]},
    "/models": {"data": [{"id!": str, "owned_by": str, "parent": str, "max_model_len": int}]},
    "/messages": CLAUDE_EVENT,
    "/count_tokens": {"input_tokens": int},
}


def shape_of(route: str) -> Json:
    path = route.partition("?")[0]
    if path.startswith("/v1/models/"):
        return CLAUDE_MODEL
    return next((shape for ending, shape in SHAPES.items() if path.endswith(ending)), {})


def conformed(value: Any, shape: Any, where: str = "") -> Any:
    """The value without the nulls that stand for absent fields. `InvalidRequest` names the place of a fault."""
    if isinstance(shape, list):
        return [conformed(item, shape[0], f"{where}[{at}]") for at, item in enumerate(expect(value, list, where))]
    if isinstance(shape, dict):
        fields = dict(expect(value, dict, where))
        for marked, inner in shape.items():
            key = marked.removesuffix("!")
            if fields.get(key) is None and key == marked:
                fields.pop(key, None)
            else:
                fields[key] = conformed(fields.get(key), inner, f"{where}.{key}".lstrip("."))
        return fields
    if shape in (int, float) and type(value) in (int, float):
        if not abs(value) < LARGEST:  # nor NaN
            raise InvalidRequest(f"{where} is out of range.")
        value = shape(value)
    return expect(value, shape, where)
