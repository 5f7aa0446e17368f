"""Which agent a request is for, and whether it belongs to a chat at all."""

import re
from dataclasses import replace

from windowseat.conversation import ChatRequest
from windowseat.memory import Caller
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name

SIDE_REQUEST = re.compile(
    r"\b(?:generate|create|write|suggest|provide|give)(?:(?! (?:that|which|to|how)\b)[^.\n]){0,60}"
    r"\b(?:title|tags|follow-up questions|search quer(?:y|ies))\b(?! (?:for|of) (?:my|our)\b)[\s\S]{0,200}"
    r"\b(?:chat history|(?:this|the|following|above) (?:chat|conversation))\b"
    r"|\btask:\n(?:[\s\S]*\n<chat_history|you are an autocompletion system)"
    r"|(?:대화|채팅).{0,30}(?:제목|태그).{0,30}(?:생성|만들)",
    re.IGNORECASE,
)


def as_agent(request: ChatRequest, caller: Caller, settings: Settings) -> tuple[ChatRequest, Caller]:
    check_name("model", request.model, settings.max_name_length)
    name, model = settings.agent_and_model(caller.scope.agent, request.model)
    if agent := settings.agents.get(name):
        conversation = replace(request.conversation, tiers=request.conversation.tiers or agent.tiers)
        request = replace(request, model=model, conversation=conversation)
    return request, replace(caller, scope=Scope(caller.scope.user, name))


def is_side_request(request: ChatRequest) -> bool:
    """A front end asking for a title, tags or follow-up questions."""
    conversation = request.conversation
    latest = conversation.messages[conversation.turns[-1]].text
    is_alone = len(conversation.messages) == 1
    instructions = conversation.system.text if conversation.system and is_alone else ""
    return bool(SIDE_REQUEST.search(f"{instructions[:400]}\n{latest[:2000]}"))
