"""Finds a model, and keeps what had to be downloaded or converted in the user's cache folder.

A model's folder there appears by one rename, so it is whole, and is read without a lock. Whoever makes it holds one.
Each load checks its files, and a damaged folder is made again.
"""

import hashlib
import logging
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from windowseat.encoder.checksums import is_intact, write_checksums
from windowseat.encoder.hub import Repository, in_hub_cache
from windowseat.encoder.layout import (
    CONVERTED_FROM,
    MODULES,
    ONNX,
    SAFETENSORS,
    SENTENCEPIECE,
    TOKENIZER,
    WEIGHTS,
    EncoderError,
    choose_weights,
)
from windowseat.encoder.model import Encoder
from windowseat.encoder.pinned import PINNED

log = logging.getLogger("windowseat")

Progress = Callable[[str], None]

FORMAT = 1  # raise it when the converted graph or a pinned commit changes


def load(name: str, progress: Progress) -> Encoder:
    """Blocks until the model in a folder or a hub repository is ready. `progress` is told of the slow steps."""
    folder = Path(name).expanduser()
    try:
        weights, tokenizer = _from_folder(folder, progress) if folder.is_dir() else _from_hub(name, progress)
    except OSError as error:
        raise EncoderError(
            f"{name} cannot be prepared ({error}). Check the permissions and the free space there."
        ) from error
    try:
        encoder = Encoder(weights, tokenizer)
        if not np.isfinite(encoder(["Is it whole?"])).all():
            raise ValueError("its vectors are not finite")
    except Exception as error:  # neither ONNX Runtime nor the tokenizers have a narrower base class
        place = folder if folder.is_dir() else weights.parent
        remedy = "Replace the model's files" if folder.is_dir() else "Delete that folder to get it again"
        raise EncoderError(f"The model in {place} does not load. {remedy}. The cause: {error}") from error
    return encoder


def _from_folder(folder: Path, progress: Progress) -> tuple[Path, Path]:
    files = {file: (folder / file).stat() for file in (*ONNX, *CONVERTED_FROM, MODULES) if (folder / file).exists()}
    if (weights := choose_weights(str(folder), files, folder.joinpath)) != SAFETENSORS:
        return folder / weights, folder / TOKENIZER
    version = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in files.items()]
    home = _home(folder.name, f"{folder.resolve()} {version}")
    return _made_once(home, lambda _, target: _convert(str(folder), folder, target, progress), known={})


def _from_hub(name: str, progress: Progress) -> tuple[Path, Path]:
    def download(work: Path, target: Path) -> None:
        repository = Repository(name, work, progress)
        weights = choose_weights(name, repository.files, repository.fetch)
        if weights == SAFETENSORS:
            for file in CONVERTED_FROM:
                if file in repository.files:
                    repository.fetch(file)
            _convert(name, repository.folder, target, progress)
        else:
            tokenizer = repository.fetch(TOKENIZER)  # it moves only once both are there, so a failure loses neither
            repository.fetch(weights).replace(target / WEIGHTS)
            tokenizer.replace(target / TOKENIZER)

    home = _home(name, name)
    if not home.exists() and (found := in_hub_cache(name)):
        return found
    return _made_once(home, download, known=PINNED[name].converted if name in PINNED else {})


def _home(name: str, identity: str) -> Path:
    label = re.sub(r"\W+", "-", name)[-60:]
    digest = hashlib.sha256(f"{FORMAT} {identity}".encode()).hexdigest()[:12]
    return user_cache_path("windowseat", appauthor=False) / "encoders" / f"{label}-{digest}"


def _made_once(home: Path, make: Callable[[Path, Path], None], known: Mapping[str, str]) -> tuple[Path, Path]:
    """`make` is given a folder for its work, which outlasts a failure, and an empty one to fill."""
    if not is_intact(home, known):
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):
            if not is_intact(home, known):
                _make(home, make)
    return home / WEIGHTS, home / (SENTENCEPIECE if (home / SENTENCEPIECE).exists() else TOKENIZER)


def _make(home: Path, make: Callable[[Path, Path], None]) -> None:
    if home.exists():
        log.warning("The embedding model in %s is damaged, so it is being replaced.", home)
    work = home.with_suffix(".partial")
    work.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        target = Path(scratch, "model")
        target.mkdir()
        make(work, target)
        write_checksums(target)
        shutil.rmtree(home, ignore_errors=True)
        target.rename(home)
    shutil.rmtree(work, ignore_errors=True)


def _convert(name: str, source: Path, target: Path, progress: Progress) -> None:
    progress("converting")
    command = [sys.executable, "-P", "-m", "windowseat.encoder.convert", str(source), str(target)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise EncoderError(
            f"{name} could not be converted ({cause}). "
            "Check its files and that 2 GB of memory is free, or set `embedder` to a model with ONNX weights."
        )
