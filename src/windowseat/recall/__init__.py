"""Finding the passages that a message needs."""
