"""What we know about human languages. A language is one TOML file in this folder."""

from windowseat.language.cues import Cue, has, without
from windowseat.language.words import identifiers, keywords, sentences, terms, well_formed

__all__ = ["Cue", "has", "identifiers", "keywords", "sentences", "terms", "well_formed", "without"]
