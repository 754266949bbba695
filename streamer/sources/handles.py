"""Jetstream names an author by a DID, whereas rules on authors name handles. These are looked up."""

import re
from collections.abc import Callable, Sequence

import structlog
import trio

from streamer.errors import ServiceError
from streamer.formats.services.parts import optional
from streamer.http import open_service
from streamer.text import handle_of
from streamer.types import Company

log = structlog.get_logger()

_HANDLE = re.compile(r"(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*")
_FRESH_SECONDS, _RETRY_SECONDS, _REQUEST_SECONDS = 3600, 60, 10


class Handles:
    def __init__(self, url: str, companies: Callable[[], Sequence[Company]]) -> None:
        self._url, self._companies = url, companies
        self._dids, self._due = dict[str, str](), dict[str, float]()
        self.by_did: dict[str, str] = {}

    async def look_up(self) -> None:
        """Those that rules name, and that are new or stale."""
        wanted = {
            handle_of(name) for each in self._companies() for name in (*each.accept_authors, *each.reject_authors)
        }
        for handle in sorted(filter(_HANDLE.fullmatch, wanted)):
            if self._due.get(handle, 0) <= trio.current_time():
                try:
                    async with open_service("Bluesky's directory", self._url, _REQUEST_SECONDS) as service:
                        reply = await service.json("/xrpc/com.atproto.identity.resolveHandle", None, {"handle": handle})
                except ServiceError as error:
                    if handle not in self._due:
                        log.warning("a rule's handle cannot be looked up yet", handle=handle, problem=str(error))
                    self._due[handle] = trio.current_time() + _RETRY_SECONDS
                else:
                    self._due[handle] = trio.current_time() + _FRESH_SECONDS
                    self._take(handle, optional(str, reply, "did") or "")

    async def keep_fresh(self) -> None:
        while True:
            await self.look_up()
            await trio.sleep(1)

    def announced(self, did: str, handle: str) -> None:
        """An account says that it has a new handle. The directory has the last word."""
        if (handle := handle.lower()) in self._due:
            self._take(handle, did)
            self._due[handle] = 0

    def _take(self, handle: str, did: str) -> None:
        self._dids[handle] = did
        self.by_did = {did: handle for handle, did in self._dids.items()}
