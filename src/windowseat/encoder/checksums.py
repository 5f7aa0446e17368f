"""Tells a damaged file of the right size from a good one. A damaged model often loads, and gives nonsense."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

CHECKSUMS = "checksums.json"
SHA256_LENGTH = 64


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def matches_etag(path: Path, etag: str) -> bool:
    """On the hub, the ETag of a large file is its SHA-256."""
    return len(etag) != SHA256_LENGTH or etag == sha256(path)


def write_checksums(folder: Path) -> None:
    checksums = {path.name: sha256(path) for path in folder.iterdir()}
    (folder / CHECKSUMS).write_text(json.dumps(checksums))


def is_intact(folder: Path, known: Mapping[str, str]) -> bool:
    """`known` stands in where an earlier version made the folder, and wrote no checksums."""
    try:
        checksums = json.loads((folder / CHECKSUMS).read_bytes()) if (folder / CHECKSUMS).exists() else known
        return folder.exists() and all(sha256(folder / name) == digest for name, digest in checksums.items())
    except (FileNotFoundError, ValueError):
        return False
