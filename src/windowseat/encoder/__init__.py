"""Sentence encoders on ONNX Runtime, from a folder or from the Hugging Face hub."""

from windowseat.encoder.cache import load
from windowseat.encoder.model import Encoder

__all__ = ["Encoder", "load"]
