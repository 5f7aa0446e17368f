"""The proxy."""

from windowseat.server.app import create_app

__all__ = ["create_app"]
