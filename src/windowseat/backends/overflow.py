"""How servers say that a prompt is too long, and where they give the window and the prompt's size."""

import re

from windowseat.errors import PromptRefused

SIGNS = re.compile(
    r"exceeds the context length"  # Ollama
    r"|exceed_context_size_error"  # llama.cpp, and Ollama 0.33
    r"|context_length_exceeded|maximum (?:context|model) length"  # OpenAI, vLLM
    r"|maximum prompt length"  # xAI
    r"|prompt is too long|exceed context limit"  # Anthropic
    r"|context length of|greater than the context length|context length only supports",  # LM Studio
    re.IGNORECASE,
)
WINDOW = re.compile(
    r"(?:n_ctx\W+|maximum (?:context|prompt|model) length (?:is|of) |configured limit of "
    r"|context length (?:of only|of|only supports) |\d (?:tokens )?(?:>|\\u003e) )(\d{1,12})"
)
TOKENS = re.compile(
    r"(?:n_prompt_tokens\W+|resulted in |request (?:contains|has) |prompt is too long: |context limit: "
    r"|keep the first |input has |\((?=\d+ in the messages))(\d{1,12})"
)


def read_overflow(body: bytes, message: str) -> PromptRefused | None:
    text = body.decode(errors="replace")
    if not SIGNS.search(text):
        return None
    window = _figure(WINDOW, text)
    tokens = _figure(TOKENS, text)
    remedy = "Shorten the latest message or raise the window."
    return PromptRefused(f"The server refused the prompt: {message.rstrip('.')}. {remedy}", window, tokens)


def _figure(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1]) if found else None
