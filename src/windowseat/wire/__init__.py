"""Wire formats, to and from the typed conversation."""
