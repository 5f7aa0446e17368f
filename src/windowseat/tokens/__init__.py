"""Counting tokens: of text, and of the messages, images and tools that a template frames."""

from windowseat.tokens.estimate import Estimate
from windowseat.tokens.meter import Count, Counting, ImageCost, Meter

__all__ = ["Count", "Counting", "Estimate", "ImageCost", "Meter"]
