"""Which agent a request is for."""

from dataclasses import replace

from windowseat.conversation import ChatRequest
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
