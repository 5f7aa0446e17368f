"""What is remembered of a user, beyond the request at hand."""

from windowseat.memory.registry import Caller, MemoryContext, MemoryRegistry

__all__ = ["Caller", "MemoryContext", "MemoryRegistry"]
