"""What is remembered of a user, beyond the request at hand.

`MemoryRegistry` holds a `ScopeMemory` for each scope, and that is all that other packages see. Behind it, jobs run
one after another on the scope's `ScopeState`, which has its messages (`archive`) and what they told (`log`):
`retrieval` before a reply, `learning` after it, `embedding` while idle, and `control`, `forgetting` and `transfer`
for the owner. Memory knows nothing of prompts: it only proposes candidates.
"""

from windowseat.memory.registry import Caller, MemoryRegistry
from windowseat.memory.retrieval import MemoryContext
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ChatInfo

__all__ = ["Caller", "ChatInfo", "MemoryContext", "MemoryRegistry", "ScopeMemory"]
