"""Reads a file as it was downloaded: text, or a zip archive with an export in it."""

import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from windowseat.errors import InvalidRequest
from windowseat.imports.chats import Chat, read_chats
from windowseat.imports.own import Export
from windowseat.imports.records import Fault

# ChatGPT and Claude split a large export into numbered files, and may pack those again.
EXPORTED = re.compile(r"(^|/)conversations[^/]*\.(jsonl?|zip)$", re.IGNORECASE)
ANY_JSON = re.compile(r"(^|/)[^./][^/]*\.jsonl?$", re.IGNORECASE)
MOST_NESTED = 2
MOST_PACKED = 300  # times; chats shrink about tenfold, and a small upload must not unpack to gigabytes


def read_file(file: IO[bytes], name: str, depth: int = 0) -> Iterator[Chat | Export | Fault]:
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    head = buffered.peek(4)[:4]
    try:
        if head.startswith(b"PK") and depth < MOST_NESTED:
            yield from _read_archive(ZipFile(buffered), depth)
        else:
            yield from read_chats(io.TextIOWrapper(buffered, json.detect_encoding(head)))
    except UnicodeError:
        raise InvalidRequest(f"{name} is not Unicode text. Save it as UTF-8, and import it again.") from None
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password, or an odd compression
        raise InvalidRequest(f"{name} cannot be unpacked ({error}). Download it again, or unpack it first.") from None


def _read_archive(archive: ZipFile, depth: int) -> Iterator[Chat | Export | Fault]:
    """An export's other files hold settings and attachments. In any other archive, each JSON file is tried."""
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    exported = [member for member in members if EXPORTED.search(member.filename)]
    for member in exported or [member for member in members if ANY_JSON.search(member.filename)]:
        try:
            yield from _read_member(archive, member, depth)
        except InvalidRequest as error:
            yield Fault(member.filename, str(error))


def _read_member(archive: ZipFile, member: ZipInfo, depth: int) -> Iterator[Chat | Export | Fault]:
    if member.file_size > MOST_PACKED * member.compress_size:
        raise InvalidRequest("It is packed too tightly for a file of chats. Unpack it first.")
    with archive.open(member) as file:
        for entry in read_file(file, "It", depth + 1):
            yield replace(entry, place=f"{member.filename}, {entry.place}") if isinstance(entry, Fault) else entry
