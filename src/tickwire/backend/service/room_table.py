"""The rooms of listed servers, and the seats that are kept in them for players on their way.

A row is a slot, which is emptied and used again but never deleted. Each change gives it the next
`revision`, under one lock, so an instance keeps its `RoomIndex` current by reading only the rows
that are newer than its last. A room that a player has been sent to open has a row before its server
reports it, so that others who ask meanwhile are sent to the same one.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Double, Integer, Text, func, select

from tickwire.backend.changes import Changes
from tickwire.backend.room_models import ReportedRoom
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.schema import account_key, define, foreign_key, indexed, key, optional
from tickwire.transport.room_names import room_name

ROOMS = "rooms"
"""The name of the lock. It is taken after the one for matchmaking, and before a server's row."""
SEAT_KEPT = 20
"""The seconds for which a seat is kept for a player who has been given a ticket."""
_AT_ONCE = 1000

rooms = define(
    "rooms",
    slot=key(Integer),
    revision=indexed(BigInteger),
    name=optional(Text, index=True),  # A slot that is free has none.
    server=foreign_key("servers.id", "SET NULL", nullable=True, index=True),
    report=optional(JSON),  # A `ReportedRoom`.
    is_open=Boolean,  # Whether its server has reported it.
    reserved=Integer,
    recount_at=optional(Double, index=True),  # When the first of its kept seats runs out.
)
room_seats = define("room_seats", account=account_key(), slot=indexed(Integer), expires=Double)

_EMPTY = {"name": None, "server": None, "report": None, "is_open": False}


class RoomWriter:
    """Changes rooms. Making one takes the lock."""

    def __init__(self, db: Transaction) -> None:
        db.lock(ROOMS)
        self._db = db
        self._revision = (db.value(select(func.max(rooms.c.revision))) or 0) + 1

    def _change(self, slot: int, **values: Any) -> None:
        self._db.change(rooms, {"slot": slot}, revision=self._revision, **values)

    def add(self, server: str, name: str, report: ReportedRoom, *, is_open: bool) -> int:
        db, values = (
            self._db,
            {"server": server, "name": name, "report": report, "is_open": is_open},
        )
        slot = db.value(select(rooms.c.slot).where(rooms.c.name.is_(None)).limit(1))
        if slot is not None:
            self._change(slot, **values)
            return int(slot)
        slot = db.value(select(func.coalesce(func.max(rooms.c.slot) + 1, 0)))
        db.insert(rooms, slot=slot, revision=self._revision, reserved=0, **values)
        return int(slot)

    def remove(self, slot: int) -> None:
        self._db.delete(room_seats, slot=slot)
        self._change(slot, **_EMPTY, reserved=0, recount_at=None)

    def reserve(self, account: str, slot: int) -> None:
        """An account has one seat kept at most, so that nobody can fill the rooms with them."""
        earlier = self._db.get(room_seats, account=account)
        self._db.put(room_seats, account=account, slot=slot, expires=self._db.now + SEAT_KEPT)
        self.recount({slot, earlier.slot} if earlier else {slot})

    def recount(self, slots: Iterable[int]) -> None:
        """Count the seats that are still kept. A room that nobody came to open is forgotten."""
        db = self._db
        for slot in sorted(slots):
            db.delete(room_seats, room_seats.c.expires <= db.now, slot=slot)
            ends = db.values(select(room_seats.c.expires).filter_by(slot=slot))
            if ends or db.get(rooms, slot=slot, is_open=True):
                self._change(slot, reserved=len(ends), recount_at=min(ends, default=None))
            else:
                self.remove(slot)

    def apply(self, server: str, changes: Changes[ReportedRoom]) -> None:
        """A resync leaves alone the rooms that players are still on their way to open."""
        ours = select(*rooms.c["name", "slot", "is_open"]).filter_by(server=server)
        if changes.resync is None:
            ours = ours.where(rooms.c.name.in_([*changes.changed, *changes.removed]))
        stored = {row.name: row for row in self._db.all(ours)}
        for name in changes.removed_from([name for name, row in stored.items() if row.is_open]):
            self.remove(stored[name].slot)
        for name, report in changes.changed.items():
            if name in stored:
                self._change(stored[name].slot, report=report, is_open=True)
            elif _is_a_name(name):
                self.add(server, name, report, is_open=True)

    def note_arrivals(self, server: str, accounts: Collection[str]) -> None:
        """These accounts have come to the server, whose rooms now count them as players."""
        theirs = room_seats.c.account.in_(accounts), rooms.c.server == server
        seats = self._db.all(select(room_seats).join(rooms, _same_slot).where(*theirs))
        self._db.delete(room_seats, room_seats.c.account.in_([seat.account for seat in seats]))
        self.recount({seat.slot for seat in seats})


_same_slot = rooms.c.slot == room_seats.c.slot


def _is_a_name(text: str) -> bool:
    try:
        return room_name(text) == text
    except ValueError:
        return False


def report_of(row: Row) -> ReportedRoom:
    """A room's last report, with the players who are on their way."""
    report = ReportedRoom(*row.report)
    return report._replace(players=report.players + row.reserved)


def seats_kept(db: Transaction, server: str) -> int:
    theirs = select(func.count()).select_from(room_seats).join(rooms, _same_slot)
    return int(db.value(theirs.where(rooms.c.server == server, room_seats.c.expires > db.now)))


def unopened(db: Transaction, server: str) -> int:
    """How many rooms players are on their way to open there."""
    awaited = rooms.c.recount_at > db.now, rooms.c.is_open.is_(False), rooms.c.server == server
    return db.count(rooms, *awaited)


def sweep(database: Database, now: float) -> None:
    """Free the slots of servers that have gone, and the seats of players who have not come."""
    slots = select(rooms.c.slot).limit(_AT_ONCE)
    orphaned = slots.where(rooms.c.server.is_(None), rooms.c.name.is_not(None))
    lapsed = slots.where(rooms.c.recount_at <= now)

    def act(db: Transaction) -> None:
        writer = RoomWriter(db)
        for slot in db.values(orphaned):
            writer.remove(slot)
        writer.recount(db.values(lapsed))

    if database.read(lambda db: db.first(orphaned) or db.first(lapsed)):
        database.write(act)
