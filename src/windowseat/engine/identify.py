"""Which agent a request is for, and what of it belongs to a chat."""

from dataclasses import replace

from windowseat.conversation import ChatRequest, Conversation, Message
from windowseat.engine.side.recognise import is_side_request
from windowseat.fitting.excerpt import documents_in
from windowseat.memory import Caller
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.records import check_name
from windowseat.wire.completions import Completion


def identified(request: ChatRequest, caller: Caller, settings: Settings) -> tuple[ChatRequest, Caller]:
    """The request as its agent makes it, and a caller who says whether it is a side request."""
    check_name("conversation", caller.chat, settings.max_name_length)
    if caller.side_request is None and not is_lone(request):
        caller = replace(caller, side_request=is_side_request(request))
    return as_agent(request, caller, settings)


def as_agent(request: ChatRequest, caller: Caller, settings: Settings) -> tuple[ChatRequest, Caller]:
    check_name("model", request.model, settings.max_name_length)
    name, model = settings.agent_and_model(caller.scope.agent, request.model)
    is_temporary = caller.temporary or settings.is_temporary(name, request.model)
    request = replace(request, model=model)
    if agent := settings.agents.get(name):
        conversation = replace(request.conversation, tiers=request.conversation.tiers or agent.tiers)
        request = replace(request, conversation=conversation)
    return request, replace(caller, scope=Scope(caller.scope.user, name), temporary=is_temporary)


def on_side_model(request: ChatRequest, side_model: str) -> ChatRequest:
    """A side request of one message goes to the side model, if there is one."""
    if side_model == "none" or len(request.conversation.messages) > 1:
        return request
    think = False if request.think is False else None  # the side model may be one that cannot think
    return replace(request, model=side_model, window=None, think=think)


def as_resent(conversation: Conversation) -> Conversation:
    """The chat as the next request will have it: without the documents that a front end put before this turn."""
    at = conversation.turns[-1]
    messages = conversation.messages
    if not (documents := documents_in(messages[at])):
        return conversation
    asked = replace(messages[at], parts=tuple(part for part in messages[at].parts if part is not documents))
    return replace(conversation, messages=(*messages[:at], asked, *messages[at + 1 :]))


def with_reply(request: ChatRequest, conversation: Conversation, reply: Message) -> Conversation:
    """The chat as it is stored.

    A reply that answers no message of the user's may be the user's own next line, or a summary, or half a message.
    So it is left out. If it does belong to the chat, the client sends it back.
    """
    *history, last = conversation.messages
    if history and history[-1].role == "assistant" and last.asides and len(history) not in conversation.turns:
        return replace(conversation, messages=tuple(history))
    if isinstance(request, Completion) and request.transcript and not request.transcript.awaits_reply:
        return conversation
    return conversation.continued(reply)


def is_lone(request: ChatRequest) -> bool:
    """A prompt to complete that is no chat. It neither reads nor writes memory."""
    return isinstance(request, Completion) and not (request.transcript or request.is_one_shot)
