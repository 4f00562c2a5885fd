"""One instance's index of the rooms in the database, by their details."""

import threading
from collections.abc import Collection

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.room_table import report_of, rooms
from tickwire.game.room_listing import Details
from tickwire.server.room_directory import RoomDirectory
from tickwire.server.server_stats import RoomReport
from tickwire.transport.room_requests import RoomInfo


class RoomIndex:
    """Each search first reads the rooms that have changed since the last.

    Search before changing any room in the same transaction, since that might be rolled back.
    """

    def __init__(self) -> None:
        self._directory, self._revision = RoomDirectory(), 0
        self._servers: dict[int, str] = {}
        """By slot."""
        self._lock = threading.Lock()

    def _update(self, db: Transaction) -> None:
        changed = rooms.select().where(rooms.c.revision > self._revision)
        for row in db.all(changed.order_by(rooms.c.revision)):
            if row.server is None:
                self._directory.remove(row.slot)
            else:
                self._directory.put(row.name, row.slot, RoomReport(*report_of(row)), row.server)
            self._servers[row.slot], self._revision = row.server, row.revision

    def page(
        self, db: Transaction, servers: Collection[str], where: Details, after: int, has_room: bool
    ) -> list[tuple[RoomInfo, str]]:
        """The next rooms on these servers that match, each with its server's id."""
        with self._lock:
            self._update(db)
            found = self._directory.page(where, after, has_room, self._directory.slots_of(servers))
            return [(room, self._servers[room.slot]) for room in found]

    def find(self, db: Transaction, servers: Collection[str], where: Details) -> RoomInfo | None:
        with self._lock:
            self._update(db)
            return self._directory.find(where, self._directory.slots_of(servers))
