"""Checks a caller's key against the store, so that one made or revoked elsewhere counts at once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from starlette.datastructures import Headers

from windowseat.errors import Refused, StoreError
from windowseat.settings import Settings
from windowseat.store import Store
from windowseat.store.keys import Key, hash_of, read_keys

PATIENCE = 0.5  # seconds, after which the keys that were last read stand in


class Keyring:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._keys: dict[bytes, Key] | None = None  # None until they have been read
        self._thread = ThreadPoolExecutor(1, "windowseat-keys")
        self._reading: asyncio.Future[None] | None = None

    async def key_of(self, headers: Headers) -> Key | None:
        """None if no key is asked for."""
        if self._settings.allow_anyone:
            return None
        if self._reading is None or self._reading.done():
            self._reading = asyncio.get_running_loop().run_in_executor(self._thread, self._read)
        await asyncio.wait([self._reading], timeout=None if self._keys is None else PATIENCE)
        if self._keys is None and (self._settings.allowed_hosts or not self._settings.is_loopback):
            raise StoreError("The keys cannot be read, so nobody can be let in. The log of the start says why.")
        if not self._keys and self._settings.is_loopback:
            return None
        offered = headers.get("x-api-key", ""), headers.get("authorization", "").partition(" ")[2]
        for secret in offered:
            if (key := (self._keys or {}).get(hash_of(secret.strip()))) and not key.revoked:
                return key
        remedy = "Send one from `windowseat keys create` as your client's API key."
        raise Refused(f"The API key is missing, unknown or revoked. {remedy}", 401, "invalid_api_key")

    def _read(self) -> None:
        with suppress(StoreError):
            self._keys = read_keys(self._store)
