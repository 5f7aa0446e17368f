"""What memory offers to a prompt: dated quotations, never a verdict on them.

Memory proposes `Candidate`s, `pack` chooses among them, and fitting writes the chosen `Quote`s.
"""

from windowseat.evidence.candidate import UNDATED, Candidate, Quote, in_runs, pack
from windowseat.evidence.memories import Memories

__all__ = ["UNDATED", "Candidate", "Memories", "Quote", "in_runs", "pack"]
