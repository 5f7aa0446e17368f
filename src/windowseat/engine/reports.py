"""The latest reports, each for its owner alone."""

import logging
import secrets

from cachetools import LRUCache

from windowseat.engine.fitted import PendingReply
from windowseat.errors import NotFound
from windowseat.fitting import Report, report, summary
from windowseat.memory import MemoryRegistry
from windowseat.store import Scope

log = logging.getLogger("windowseat")

HELD = 1000


class Reports:
    """Writes each request's report, logs it and holds it."""

    def __init__(self, registry: MemoryRegistry, log_text: bool) -> None:
        self._registry, self._log_text = registry, log_text
        self._reports: LRUCache[str, tuple[Scope, object, Report]] = LRUCache(HELD)

    def add(self, pending: PendingReply, warnings: list[str]) -> Report:
        scope, fitted = pending.memory.scope, pending.fitted
        account = report(fitted.fitting)
        account.update(id=secrets.token_hex(12), model=fitted.request.model, window_source=pending.window_source)
        account.update(max_tokens=fitted.capped.max_tokens, reply=None)
        account["warnings"] += warnings
        self._reports[account["id"]] = scope, fitted.fitting.inputs.memories.revision, account
        inputs, has_text = fitted.fitting.inputs, self._log_text and not pending.memory.is_temporary
        text = f", {inputs.messages[inputs.latest].text[:200]!r}" if has_text else ""
        log.info("%s: %s, report %s%s", fitted.model.name, summary(account), account["id"], text)
        return account

    def renew(self, id: str, revision: object) -> None:
        """For a request that changed memory itself. Its prompt was made from what that left."""
        if id in self._reports:
            scope, _, account = self._reports[id]
            self._reports[id] = scope, revision, account

    async def get(self, owner: Scope, id: str) -> Report:
        """A report quotes memories, so it ends when one of them is corrected or forgotten."""
        scope, revision, account = self._reports.get(id, (owner, None, None))
        account = account if owner.covers(scope) else None
        if account and revision and await self._registry.of(scope).synced_revision() != revision:
            self._reports.pop(id, None)
            account = None
        if account is None:
            raise NotFound("No such report. Only the latest are held, each for the user who made the request.")
        return account
