"""What is kept of the turns that leave the window."""

from windowseat.notes.extractor import NoteContext, NoteExtractor
from windowseat.notes.note import Note

__all__ = ["Note", "NoteContext", "NoteExtractor"]
