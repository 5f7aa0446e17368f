"""Downloads from the Hugging Face hub. Its own client drops a partial file when it fails or ends; this one resumes."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from windowseat.encoder.layout import ONNX, TOKENIZER, EncoderError

log = logging.getLogger("windowseat")

TIMEOUT = 60  # seconds of silence
MB = 1_000_000


class Repository:
    """The latest commit of a model, whose files are fetched into a folder that only the caller writes to."""

    def __init__(self, name: str, folder: Path, progress: Callable[[str], None]) -> None:
        self._name, self._progress = name, progress
        self._api = hub.HfApi(os.environ.get("HF_ENDPOINT"))
        try:
            info = self._api.model_info(name, timeout=TIMEOUT)
        except Exception as error:  # its kinds depend on the version of the hub's client
            raise EncoderError(
                f"{name} is not a folder, and the hub does not give it ({_cause(error)}). "
                "Check the name and the network, or set `embedder` to a folder that holds the model."
            ) from error
        log.warning("Downloading the embedding model %s from Hugging Face, once. `embedder = none` skips it.", name)
        self._commit = info.sha
        self.files = {file.rfilename for file in info.siblings or []}
        self.folder = folder / str(self._commit)  # so that no file is pieced together from two versions

    def fetch(self, file: str) -> Path:
        if not (path := self.folder / file).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (partial := path.with_name(f"{path.name}.partial")).touch()
            url = hub.hf_hub_url(self._name, file, revision=self._commit, endpoint=self._api.endpoint)
            try:
                expected = hub.get_hf_file_metadata(url, timeout=TIMEOUT)
                self._complete(partial, url, expected.size or 0)
            except Exception as error:
                raise EncoderError(
                    f"The download of {file} from {self._name} stopped ({_cause(error)}). "
                    "Check the network and the free disk space. The next try resumes it."
                ) from error
            if not _intact(partial, expected.size, expected.etag or ""):
                partial.unlink()
                raise EncoderError(f"{file} from {self._name} arrived damaged. The next try downloads it again.")
            partial.replace(path)
        return path

    def _complete(self, partial: Path, url: str, size: int) -> None:
        """Asks again for as long as each try gets further."""
        while (had := partial.stat().st_size) < size:
            try:
                return self._append(partial, url, size)
            except httpx2.TransportError:
                if partial.stat().st_size <= had:
                    raise
        return None

    def _append(self, partial: Path, url: str, size: int) -> None:
        start, shown = partial.stat().st_size, None
        headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT) as response:
            response.raise_for_status()
            with partial.open("ab" if response.status_code == httpx2.codes.PARTIAL_CONTENT else "wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    percent = 10 * file.tell() // size * 10
                    if size >= MB and percent != shown:
                        self._progress(f"downloading, {percent}% of {size / MB:.0f} MB")
                        shown = percent


def in_hub_cache(name: str) -> tuple[Path, Path] | None:
    """ONNX weights and a tokenizer that the hub's own client has downloaded."""
    try:
        found = {file: hub.try_to_load_from_cache(name, file) for file in (*ONNX, TOKENIZER)}
    except ValueError:  # not the name of a repository
        return None
    paths = {file: Path(path) for file, path in found.items() if isinstance(path, str)}
    tokenizer = paths.pop(TOKENIZER, None)
    return (next(iter(paths.values())), tokenizer) if paths and tokenizer else None


def _intact(path: Path, size: int | None, etag: str) -> bool:
    """The ETag of a large file is its SHA-256."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return path.stat().st_size == size and (len(etag) != len(digest) or etag == digest)


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
