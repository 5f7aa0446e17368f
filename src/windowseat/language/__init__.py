"""Sentences and words, in any script. What they mean is for `statements` to say."""

from windowseat.language.sentences import sentences
from windowseat.language.words import identifiers, terms, well_formed

__all__ = ["identifiers", "sentences", "terms", "well_formed"]
