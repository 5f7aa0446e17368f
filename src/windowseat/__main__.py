"""`python -m windowseat`, which a service runs, since it needs no PATH."""

from windowseat.cli import app

app(prog_name="windowseat")
