"""A relay before a real Ollama, which passes replies on as they stream, and spoils those that it is told to."""

import httpx2
from starlette.responses import JSONResponse, StreamingResponse


class Saboteur:
    """Serve it with `support.prompter.serving`."""

    def __init__(self, ollama_url):
        self.ollama_url, self.url = ollama_url, None
        self.faults = []  # for the next chats: "500" or "break"

    async def handle(self, request):
        body = await request.body()
        is_chat = request.url.path == "/api/chat" and b"_debug_render_only" not in body
        fault = self.faults.pop(0) if is_chat and self.faults else None
        if fault == "500":
            return JSONResponse({"error": "llama runner process has terminated"}, 500)
        ollama = httpx2.AsyncClient(base_url=self.ollama_url, timeout=300)
        answer = await ollama.send(ollama.build_request(request.method, request.url.path, content=body), stream=True)

        async def chunks():
            try:
                async for chunk in answer.aiter_bytes():
                    if fault == "break":
                        yield chunk.splitlines(keepends=True)[0]
                        raise ConnectionAbortedError  # which closes the socket within the body
                    yield chunk
            finally:
                await ollama.aclose()

        return StreamingResponse(chunks(), answer.status_code, media_type=answer.headers.get("content-type"))
