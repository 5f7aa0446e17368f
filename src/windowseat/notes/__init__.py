"""What is kept of the turns that leave the window."""

from windowseat.notes.note import Note
from windowseat.notes.notebook import Known, Notebook, Notetaker

__all__ = ["Known", "Note", "Notebook", "Notetaker"]
