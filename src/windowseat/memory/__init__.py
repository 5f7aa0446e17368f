"""What is remembered of a user, beyond the request at hand.

`MemoryRegistry` holds a `ScopeMemory` for each scope. That runs *jobs*, one after another: plain functions of the
scope's `ScopeState`, which has its messages (`archive`) and what they told (`log`). The jobs are in

- `retrieval`, before a reply, `learning`, after it, and `embedding`, while idle;
- `control`, `aside`, `forgetting`, `search`, `profile` and `transfer`, for the owner, whose door is `handle`.

Memory knows nothing of prompts: it only offers evidence.
"""

from windowseat.memory.registry import Caller, MemoryRegistry
from windowseat.memory.retrieval import MemoryContext
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ChatInfo

__all__ = ["Caller", "ChatInfo", "MemoryContext", "MemoryRegistry", "ScopeMemory"]
