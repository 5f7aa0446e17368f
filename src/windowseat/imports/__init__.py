"""Reads the files in which other programs, and we ourselves, export chats."""

from windowseat.imports.chats import Chat, read_chats
from windowseat.imports.files import read_file
from windowseat.imports.own import Export, ExportedScope
from windowseat.imports.records import Fault

__all__ = ["Chat", "Export", "ExportedScope", "Fault", "read_chats", "read_file"]
