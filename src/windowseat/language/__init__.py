"""What we know about human languages. A language is one TOML file in this folder."""

from windowseat.language.cues import Cue, has, without
from windowseat.language.words import identifiers, sentences, terms

__all__ = ["Cue", "has", "identifiers", "sentences", "terms", "without"]
