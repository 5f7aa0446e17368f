"""A model behind an OpenAI-compatible URL, asked for JSON."""

import httpx2

from windowseat.conversation import Json
from windowseat.errors import UpstreamError


async def ask_for_json(url: str, key: str | None, model: str, text: str, schema: Json, max_tokens: int) -> str:
    body = {
        "model": model,
        "messages": [{"role": "user", "content": text}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "notes", "schema": schema}},
        "max_tokens": max_tokens,
    }
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(base_url=url, headers=headers, timeout=None) as http:
        response = await http.post("chat/completions", json=body)
    if not response.is_success:  # its body stays out, since some servers repeat the key in it
        raise UpstreamError(f"its server answered HTTP {response.status_code}")
    return str(response.json()["choices"][0]["message"]["content"])
