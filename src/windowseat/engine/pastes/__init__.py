"""A paste is a text that is too long for the window. The model reads an excerpt of it, or all of it part by part."""
