"""What is kept on disk."""

from windowseat.store.records import Item, ItemKind, Link, Location, Redaction, Scope, StoredMessage, Vector
from windowseat.store.store import Store
from windowseat.store.transaction import ScopeTransaction

__all__ = [
    "Item",
    "ItemKind",
    "Link",
    "Location",
    "Redaction",
    "Scope",
    "ScopeTransaction",
    "Store",
    "StoredMessage",
    "Vector",
]
