"""What memory offers to a prompt: dated quotations, never a verdict on them."""

from windowseat.evidence.memories import Memories, Today
from windowseat.evidence.quotes import UNDATED, Evidence, Quote, explained, in_runs

__all__ = ["UNDATED", "Evidence", "Memories", "Quote", "Today", "explained", "in_runs"]
