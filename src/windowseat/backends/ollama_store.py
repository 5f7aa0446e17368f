"""Ollama's API does not show the tokenizer of a safetensors model. On this machine, its store has the file."""

import hashlib
import json
from pathlib import Path

from windowseat.backends.sizing import find_store
from windowseat.tokens.vocabulary import Vocabulary, read_tokenizer_json


def stored_vocabulary(url: str, digest: str) -> Vocabulary | None:
    """For the model whose manifest has this digest. None if Ollama runs elsewhere, or its store is closed to us."""
    if (store := find_store(url)) is None:
        return None
    try:
        files = _files(store, digest)
        config = json.loads(files["tokenizer_config.json"].read_bytes()) if "tokenizer_config.json" in files else {}
        return read_tokenizer_json(files["tokenizer.json"].read_text("utf-8"), bool(config.get("add_bos_token")))
    except (OSError, ValueError, KeyError):
        return None


def _files(store: Path, digest: str) -> dict[str, Path]:
    """Newer versions keep a manifest among the blobs, and it may be a list with one manifest for each runner."""
    paths = [*store.glob("manifests*/*/*/*/*"), _blob(store, f"sha256:{digest}")]
    manifests = (path.read_bytes() for path in paths if path.is_file())
    manifest = json.loads(next((raw for raw in manifests if hashlib.sha256(raw).hexdigest() == digest), b"{}"))
    children = (_blob(store, child["digest"]) for child in manifest.get("manifests", ()))
    pulled = [manifest, *(json.loads(path.read_bytes()) for path in children if path.is_file())]
    return {layer.get("name"): _blob(store, layer["digest"]) for one in pulled for layer in one.get("layers") or ()}


def _blob(store: Path, digest: str) -> Path:
    return store / "blobs" / Path(digest.replace(":", "-")).name
