"""Which agent a request is for, and whether it belongs to a chat at all."""

from dataclasses import replace

from windowseat.conversation import ChatRequest
from windowseat.language import has
from windowseat.memory import Caller
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name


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
    return has("side", f"{instructions[:400]}\n{latest[:2000]}")
