"""What Ollama answers about the test model, without Ollama. test_scripted_ollama.py holds it to the real answers."""

import json
from functools import cache
from itertools import count, groupby
from pathlib import Path

from starlette.responses import JSONResponse, PlainTextResponse, Response

from support.real_ollama import CHATML, DEFAULT_WINDOW, MODEL, VERSION, download_weights
from windowseat.tokens.vocabulary import read_vocabulary

NAME, CONTROL, NORMAL = f"{MODEL}:latest", 3, 1
DETAILS = {
    "parent_model": "",
    "format": "gguf",
    "family": "llama",
    "families": ["llama"],
    "parameter_size": "134.52M",
    "quantization_level": "Q8_0",
}
ENTRY = {"name": NAME, "model": NAME, "modified_at": "2030-01-01T00:00:00Z", "size": 145_008_277, "details": DETAILS}
INFO = {
    "general.architecture": "llama",
    "llama.attention.head_count": 9,
    "llama.attention.head_count_kv": 3,
    "llama.block_count": 30,
    "llama.context_length": 8192,
    "llama.embedding_length": 576,
    "llama.feed_forward_length": 1536,
    "llama.vocab_size": 49152,
    "tokenizer.ggml.add_bos_token": False,
    "tokenizer.ggml.bos_token_id": 1,
    "tokenizer.ggml.eos_token_id": 2,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "default",
}
SHOWN = {
    "template": CHATML,
    "details": DETAILS,
    "model_info": INFO,
    "capabilities": ["completion", "tools"],
    "modified_at": ENTRY["modified_at"],
}
AS_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


class ScriptedOllama:
    """An Ollama that has only the test model. A chat gets "Aye.", and the true count of its prompt."""

    def __init__(self):
        self.window = None  # of the loaded model

    def answer(self, path, body):
        name = body.get("model") or body.get("name")
        match path:
            case "/":
                return PlainTextResponse("Ollama is running")
            case "/api/version":
                return JSONResponse({"version": VERSION})
            case "/api/tags":
                return JSONResponse({"models": [ENTRY]})
            case "/v1/models":
                return JSONResponse(
                    {"object": "list", "data": [{"id": NAME, "object": "model", "owned_by": "library"}]}
                )
            case "/api/ps":
                loaded = ENTRY | {"size_vram": 0, "context_length": self.window}
                return JSONResponse({"models": [loaded] if self.window else []})
            case "/api/show" | "/api/chat" | "/api/embed" if str(name).lower() not in (MODEL, NAME):
                return JSONResponse({"error": f"model {name!a} not found"}, 404)
            case "/api/show":
                return Response(_shown_in_full()) if body.get("verbose") else JSONResponse(SHOWN)
            case "/api/chat":
                return self._chat(body)
        return PlainTextResponse("404 page not found. For a real Ollama, the test needs the `server` fixture.", 404)

    def render(self, body):
        return render(body)

    def _chat(self, body):
        if body.get("think"):
            return JSONResponse({"error": f'"{body["model"]}" does not support thinking'}, 400)
        self.window = min((body.get("options") or {}).get("num_ctx", DEFAULT_WINDOW), INFO["llama.context_length"])
        if not body.get("messages"):
            return JSONResponse({"done": True, "done_reason": "load"})
        if body.get("_debug_render_only"):
            return JSONResponse({"_debug_info": {"rendered_template": self.render(body)}})
        tokens = _vocabulary().count_prompt(self.render(body))
        ending = {"done": True, "done_reason": "stop", "prompt_eval_count": tokens}
        return Response(json.dumps({"message": {"role": "assistant", "content": "Aye."}} | ending) + "\n")


@cache
def _vocabulary():
    return read_vocabulary(json.loads(_shown_in_full())["model_info"])


@cache
def _shown_in_full():
    published = json.loads(Path(download_weights(), "tokenizer.json").read_text("utf-8"))
    ids, special = published["model"]["vocab"], {token["content"] for token in published["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    lists = {
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [CONTROL if token in special else NORMAL for token in tokens],
        "tokenizer.ggml.merges": published["model"]["merges"],
    }
    return json.dumps(SHOWN | {"model_info": INFO | lists}).encode()


def render(body):
    """CHATML, as Ollama fills it in: messages of one role that touch become one, but for tools' results."""
    turns, images = [], count()
    if tools := body.get("tools"):
        turns.append(("system", f"Answer with a call to one of these: {_as_go_writes(list(map(_tool, tools)))}"))
    for role, run in groupby(body["messages"], lambda message: message["role"]):
        for merged in ([message] for message in run) if role == "tool" else [list(run)]:
            texts = ("".join(f"[img-{next(images)}]" for _ in m.get("images", ())) + m["content"] for m in merged)
            turns.append((role, "\n\n".join(texts) + "".join(map(_call, merged[0].get("tool_calls", ())))))
    prompt = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns) + "<|im_start|>assistant\n"
    return prompt.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _call(call):
    name, arguments = call["function"]["name"], _as_go_writes(call["function"]["arguments"], sort_keys=True)
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'


def _tool(tool):
    """Ollama keeps the fields that it knows, in its own order."""
    function, known = tool["function"], ("type", "items", "description", "enum")
    schema = function.get("parameters") or {}
    properties = schema.get("properties") and {
        name: {key: given[key] for key in known if key in given} for name, given in sorted(schema["properties"].items())
    }
    required = {"required": schema["required"]} if schema.get("required") else {}
    parameters = {"type": schema.get("type", ""), **required, "properties": properties}
    described = {"name": function["name"], "description": function.get("description", ""), "parameters": parameters}
    return {"type": "function", "function": described}


def _as_go_writes(value, sort_keys=False):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys).translate(AS_GO_ESCAPES)
