"""Downloads from the Hugging Face hub. Its own client drops a partial file when it fails or ends; this one resumes."""

import logging
import os
from collections.abc import Callable, Collection
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from windowseat.encoder.checksums import matches_etag
from windowseat.encoder.layout import ONNX, TOKENIZER, EncoderError
from windowseat.encoder.pinned import PINNED

log = logging.getLogger("windowseat")

TIMEOUT = max(60, constants.HF_HUB_DOWNLOAD_TIMEOUT)  # seconds of silence
MB = 1_000_000


class Repository:
    """A model at its pinned commit, or else its latest. Files are fetched into a folder that only the caller uses."""

    def __init__(self, name: str, folder: Path, progress: Callable[[str], None]) -> None:
        if constants.HF_HUB_OFFLINE:
            raise EncoderError(f"{name} must be downloaded. Unset HF_HUB_OFFLINE, or set `embedder` to a folder.")
        # Or the client tells the hub which programs run here. Its variable is read at import, which may be past.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        self._name, self._progress = name, progress
        self._pin = PINNED.get(name)
        mirror = os.environ.get("HF_ENDPOINT")
        self._api = hub.HfApi(mirror)
        self._token = False if self._pin and not mirror else None  # a public model needs nobody's login
        self._commit, self.files = (self._pin.commit, self._pin.files) if self._pin else self._latest()
        log.warning("Downloading the embedding model %s from Hugging Face, once. `embedder = none` skips it.", name)
        self.folder = folder / self._commit  # so that no file is pieced together from two versions

    def fetch(self, file: str) -> Path:
        path = self.folder / file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{path.name}.partial")
            partial.touch()
            url = hub.hf_hub_url(self._name, file, revision=self._commit, endpoint=self._api.endpoint)
            try:
                size, etag = self._pin.files[file] if self._pin else _size_and_etag(url)
                self._complete(partial, url, size)
            except Exception as error:
                raise EncoderError(
                    f"The download of {file} from {self._name} stopped ({_cause(error)}). "
                    "Check the network and the free disk space. The next try resumes it."
                ) from error
            if partial.stat().st_size != size or not matches_etag(partial, etag):
                partial.unlink()
                raise EncoderError(f"{file} from {self._name} arrived damaged. The next try downloads it again.")
            partial.replace(path)
        return path

    def _latest(self) -> tuple[str, Collection[str]]:
        try:
            info = self._api.model_info(self._name, timeout=TIMEOUT)
        except Exception as error:  # its kinds depend on the version of the hub's client
            raise EncoderError(
                f"{self._name} is not a folder, and the hub does not give it ({_cause(error)}). "
                "Check the name and the network, or set `embedder` to a folder that holds the model."
            ) from error
        return str(info.sha), {file.rfilename for file in info.siblings or []}

    def _complete(self, partial: Path, url: str, size: int) -> None:
        """Asks again for as long as each try gets further."""
        while (had := partial.stat().st_size) < size:
            try:
                self._append(partial, url, size)
                return
            except httpx2.TransportError:
                if partial.stat().st_size <= had:
                    raise

    def _append(self, partial: Path, url: str, size: int) -> None:
        shown = None
        headers = build_hf_headers(token=self._token) | {"Accept-Encoding": "identity"}
        if start := partial.stat().st_size:
            headers["Range"] = f"bytes={start}-"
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
    """ONNX weights and a tokenizer that the hub's own client has downloaded. It names each file by its ETag."""
    revision = PINNED[name].commit if name in PINNED else None
    try:
        found = {file: hub.try_to_load_from_cache(name, file, revision=revision) for file in (*ONNX, TOKENIZER)}
    except ValueError:  # not the name of a repository
        return None
    paths = {file: Path(path) for file, path in found.items() if isinstance(path, str)}
    paths = {file: path for file, path in paths.items() if matches_etag(path, path.resolve().name)}
    tokenizer = paths.pop(TOKENIZER, None)
    return (next(iter(paths.values())), tokenizer) if paths and tokenizer else None


def _size_and_etag(url: str) -> tuple[int, str]:
    metadata = hub.get_hf_file_metadata(url, timeout=TIMEOUT)
    return metadata.size or 0, metadata.etag or ""


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
