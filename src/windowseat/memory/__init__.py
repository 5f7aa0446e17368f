"""What is remembered of a user, beyond the request at hand."""

from windowseat.memory.bank import Bank, Caller, Visit

__all__ = ["Bank", "Caller", "Visit"]
