"""What is kept on disk."""

from windowseat.store.records import Item, ItemKind, Said, Scope, Vector, Written
from windowseat.store.shelf import Shelf
from windowseat.store.store import Store

__all__ = ["Item", "ItemKind", "Said", "Scope", "Shelf", "Store", "Vector", "Written"]
