"""What memory offers to a prompt: dated quotations, never a verdict on them."""

from windowseat.evidence.memories import Memories
from windowseat.evidence.quotes import UNDATED, Evidence, Quote, in_runs

__all__ = ["UNDATED", "Evidence", "Memories", "Quote", "in_runs"]
