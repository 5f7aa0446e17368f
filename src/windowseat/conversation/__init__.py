"""The one typed conversation that every wire format is read into and written from."""

from windowseat.conversation.exchange import ChatRequest, Delta, Dialect, End, Prompt, added_up
from windowseat.conversation.messages import Attachment, Call, Json, Message, Part, Role, Text, Tool, compact
from windowseat.conversation.order import Conversation, arrange

__all__ = [
    "Attachment",
    "Call",
    "ChatRequest",
    "Conversation",
    "Delta",
    "Dialect",
    "End",
    "Json",
    "Message",
    "Part",
    "Prompt",
    "Role",
    "Text",
    "Tool",
    "added_up",
    "arrange",
    "compact",
]
