"""After a `#sync`, Jetstream 2 sends all of an account's posts again as if they were new, less those that are gone."""

from dataclasses import dataclass, field

QUIET_SECONDS = 2
"""An account's history comes all at once, so it has ended once nothing more has come for this long."""
_START_SECONDS = 60


@dataclass
class _Resync:
    heard: float
    revision: str | None = None
    kept: set[str] = field(default_factory=set)
    whole: bool = True
    """False if some of it may have gone by unseen. Then nothing is erased."""


class Resyncs:
    """Times are the events' own, in seconds."""

    def __init__(self, open_: dict[str, str | None], now: float) -> None:
        self._open = {did: _Resync(now, revision, whole=False) for did, revision in open_.items()}

    @property
    def open(self) -> dict[str, str | None]:
        """For the cursor: each account's revision."""
        return {did: each.revision for did, each in self._open.items()}

    def begin(self, did: str, now: float) -> None:
        self._open[did] = _Resync(now)

    def interrupt(self) -> None:
        for each in self._open.values():
            each.whole = False

    def is_history(self, did: str, revision: str, key: str, now: float) -> bool:
        """All of it has one revision, and a post that is written afterwards has a later one."""
        if not (resync := self._open.get(did)):
            return False
        resync.kept.add(key)
        resync.heard, resync.revision = now, revision if resync.revision is None else resync.revision
        return revision == resync.revision

    def ended(self, now: float) -> dict[str, set[str]]:
        """The keys that each account still has."""
        over = [
            did
            for did, each in self._open.items()
            if now >= each.heard + (QUIET_SECONDS if each.revision is not None else _START_SECONDS)
        ]
        return {did: each.kept for did in over if (each := self._open.pop(did)).whole}
