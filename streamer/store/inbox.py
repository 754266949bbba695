"""The one way in for a process that does not hold the folder, such as `streamer label` beside a daemon."""

from collections.abc import Sequence

import msgspec

from streamer.model import Command
from streamer.model.events import Event
from streamer.store.database import Database

_AT_ONCE = 500
_EVENT: "msgspec.json.Decoder[Event]" = msgspec.json.Decoder(Event)


class Inbox:
    """Its reader applies commands and only then removes them. Applying them twice changes nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, commands: Sequence[Command]) -> int:
        """Returns the number of the last."""
        rows = [(company, msgspec.json.encode(event)) for company, event in commands]
        with self._database.writing() as db:
            db.executemany("INSERT INTO inbox VALUES (NULL, ?, ?)", rows)
            return int(db.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()[0])

    def oldest(self) -> tuple[list[Command], int]:
        """Some that wait, and the number of the last of them."""
        with self._database.reading() as db:
            rows = db.execute("SELECT id, company, event FROM inbox ORDER BY id LIMIT ?", (_AT_ONCE,)).fetchall()
        return [(company, _EVENT.decode(event)) for _, company, event in rows], rows[-1][0] if rows else 0

    def has_waiting(self, number: int) -> bool:
        """Whether any up to this number are yet to be applied."""
        with self._database.reading() as db:
            return bool(db.execute("SELECT 1 FROM inbox WHERE id <= ?", (number,)).fetchone())

    def remove(self, last: int) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM inbox WHERE id <= ?", (last,))
