"""A message's statements: where each lies, whose voice it is in, what it means, and what it belongs with.

    split -> read alone -> read in context -> frame -> link

Nothing here does I/O, but for loading the trained weights that come with the package.
"""

from windowseat.statements.reader import Reader, Vectors
from windowseat.statements.split import GAP, Span, split, spoken_text
from windowseat.statements.statement import Labels, Statement

__all__ = ["GAP", "Labels", "Reader", "Span", "Statement", "Vectors", "split", "spoken_text"]
