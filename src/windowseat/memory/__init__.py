"""What is kept of the turns that leave the window."""

from windowseat.memory.note import Note
from windowseat.memory.notebook import Notebook, take_notes

__all__ = ["Note", "Notebook", "take_notes"]
