"""A server of any kind whose every answer is given as data, so that a test can damage it."""

import json
from copy import deepcopy

from starlette.responses import JSONResponse, StreamingResponse

CALL = {"name": "lookup", "arguments": {"query": "tide"}}
MODEL = {"name": "m:latest", "modified_at": "2030-03-14T12:00:00Z", "size": 9, "details": {"family": "llama"}}
OLLAMA_END = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2}
OPENAI_END = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}

# By route. A list is a stream of events.
ANSWERS = {
    "/api/tags": {"models": [MODEL]},
    "/api/ps": {"models": [MODEL | {"context_length": 4096, "size_vram": 9}]},
    "/api/show": {
        "model_info": {"general.architecture": "llama"},
        "parameters": "num_ctx 4096",
        "system": "Be brief.",
        "capabilities": ["completion", "tools"],
    },
    "/api/chat": [
        {"message": {"content": "Half", "thinking": "Hm."}, "logprobs": [{"token": "Half", "top_logprobs": []}]},
        {"message": {"tool_calls": [{"id": "c", "function": CALL}]}},
        OLLAMA_END,
    ],
    "/api/generate": [{"response": "Half"}, OLLAMA_END],
    "/v1/models": {"data": [{"id": "m", "max_model_len": 4096}]},
    "/v1/chat/completions": [
        {"choices": [{"delta": {"content": "Half", "reasoning": "Hm."}, "logprobs": {"content": [{"token": "Half"}]}}]},
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": CALL}]}}]},
        OPENAI_END,
    ],
    "/v1/completions": [{"choices": [{"text": "Half"}]}, OPENAI_END],
    "/v1/models/m": {
        "max_input_tokens": 100_000,
        "max_tokens": 8000,
        "capabilities": {
            "thinking": {"types": {"adaptive": {"supported": True}}},
            "effort": {"supported": True, "low": {"supported": True}, "xhigh": None},
        },
    },
    "/v1/messages": [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Half"}},
        {"type": "content_block_stop"},
        {"type": "content_block_start", "content_block": {"type": "tool_use", "id": "c", "name": "lookup"}},
        {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{}"}},
        {"type": "content_block_stop"},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ],
}


class Canned:
    def __init__(self):
        self.url = None
        self.reset()

    def reset(self):
        self.answers, self.sent = deepcopy(ANSWERS), None

    def calls(self, name, arguments):
        call = {"index": 0, "id": "c", "function": {"name": name, "arguments": arguments}}
        self.answers["/v1/chat/completions"] = [{"choices": [{"delta": {"tool_calls": [call]}}]}, OPENAI_END]

    async def handle(self, request):
        path, body = request.url.path, json.loads(await request.body() or "{}")
        if path not in self.answers:
            return JSONResponse({"error": "not found"}, 404)
        answer = self.answers[path]
        if isinstance(answer, dict):
            return StreamingResponse([json.dumps(answer)], media_type="application/json")
        if body.get("stream") is False:  # Ollama is asked to load a model, or to render a prompt
            return JSONResponse(OLLAMA_END)
        self.sent = body
        form = "{}\n" if path.startswith("/api/") else "data: {}\n\n"
        lines = [line if isinstance(line, bytes) else form.format(json.dumps(line)).encode() for line in answer]
        return StreamingResponse([b"".join(lines)], media_type="text/event-stream")
