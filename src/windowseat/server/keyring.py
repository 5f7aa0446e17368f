"""Checks a caller's key against the store, so that one made or revoked elsewhere counts at once."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from starlette.datastructures import Headers

from windowseat.errors import Refused, StoreError
from windowseat.settings import Settings
from windowseat.store import Store
from windowseat.store.keys import Key, KeysMarker, hash_of, read_keys

log = logging.getLogger("windowseat")

READ_TIMEOUT = 0.5  # seconds, after which the outcome of the last read stands in


class Keyring:
    """The proxy's view of the keys. Once they are on, no fault of the store turns them off."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._marker = KeysMarker(store, settings)
        self._keys: dict[bytes, Key] = {}
        self._is_on = self._has_read = False
        self._failure: str | None = None  # why nobody can be let in
        self._thread = ThreadPoolExecutor(1, "windowseat-keys")
        self._reading: asyncio.Future[None] | None = None
        if not settings.allow_anyone:
            self._read()

    async def key_of(self, headers: Headers) -> Key | None:
        """None if no key is asked for."""
        await self.check()
        if not self._is_on:
            return None
        offered = headers.get("x-api-key", ""), headers.get("authorization", "").partition(" ")[2]
        for secret in offered:
            if (key := self._keys.get(hash_of(secret.strip()))) and not key.revoked:
                return key
        remedy = "Send one from `windowseat keys create` as your client's API key."
        raise Refused(f"The API key is missing, unknown or revoked. {remedy}", 401, "invalid_api_key")

    async def check(self) -> None:
        """Reads the keys again, and raises if they are needed and cannot be had."""
        if self._settings.allow_anyone:
            return
        if self._reading is None or self._reading.done():
            self._reading = asyncio.get_running_loop().run_in_executor(self._thread, self._read)
        await asyncio.wait([self._reading], timeout=READ_TIMEOUT)
        if self._failure:  # the caller is unknown, so it is not told where the store is
            raise StoreError("The keys cannot be read, so nobody can be let in. The proxy's log says why.")

    def _read(self) -> None:
        self._is_on = self._is_on or not self._settings.is_loopback or self._marker.is_set
        failure = None
        try:
            self._keys = read_keys(self._store)
            self._has_read = True
        except StoreError as error:
            if self._is_on or (self._settings.allowed_hosts and not self._has_read):
                failure = str(error)
        else:
            if self._keys:
                self._is_on = True
                self._marker.set()
            elif self._is_on:  # a revoked key keeps its row, so this is another store
                failure = (
                    f"Keys were in use, but {self._store} is gone or has none. Put it back, or make a key with "
                    f"`windowseat keys create NAME`. To go without keys, delete {self._marker.path} and restart."
                )
        if failure and failure != self._failure:
            log.warning("Nobody can be let in. %s", failure)
        self._failure = failure
