"""The library's doors: `fit` needs nothing, and `seat` runs the engine."""
