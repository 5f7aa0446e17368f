"""Adapters that put `fit` before each model call of a framework. Each module here without an underscore is public."""
