"""The *migration plan*: what a host tells each guest, so that they can elect a host without it."""

from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.game.history import MAX_TICK
from tickwire.replication.messages import MessageType
from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.origins import read_address, write_addresses

BACKUP_HOSTS = 2
MAX_VOTERS = 16
"""The most guests who vote. Any others talk only to the backup hosts, and follow the result."""
SECRET_BYTES = 16
_MOST_NAMED = 65536


class OtherGuest(NamedTuple):
    """Another guest, with whom the receiver of a plan exchanges ballots."""

    id: int
    """That guest's player id."""
    key: bytes
    address: Any
    secret: bytes
    """Shared by that guest and the receiver, to authenticate their ballots."""


class MigrationPlan(NamedTuple):
    """One guest's copy of the plan: who votes, who may take over, and how to reach them."""

    host: int
    me: int
    voters: tuple[int, ...]
    """The player ids of the guests who vote. The first two are the backup hosts."""
    guests: tuple[OtherGuest, ...]
    floor: int = 0
    """The lowest snapshot version to take over with. An older one could undo an answered call."""
    last: int = 0
    """The version of the last migration snapshot, once the host is closing."""
    successor: int = 0
    """The backup host that a closing host has named, or 0. It needs only half of the votes."""
    serial: int = 0
    """Plans may arrive out of order, and the one with the highest serial counts."""

    @property
    def backup_hosts(self) -> tuple[int, ...]:
        return self.voters[:BACKUP_HOSTS]

    def without(self, id: int) -> "MigrationPlan":
        """The plan once a guest has gone. With fewer voters, half is no longer enough to win."""
        if id not in self.voters:
            return self
        voters = tuple(each for each in self.voters if each != id)
        return self._replace(voters=voters, successor=0)

    def encode(self) -> bytes:
        writer = Writer()
        writer.byte(MessageType.MIGRATION_PLAN)
        writer.raw(naturals(self.host, self.me, self.floor, self.last, self.successor, self.serial))
        writer.raw(naturals(len(self.voters), *self.voters))
        for guest in self.guests:
            writer.natural(guest.id)
            writer.raw(guest.key + guest.secret)
            write_addresses(writer, [guest.address])
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader) -> "MigrationPlan":
        host, me = reader.below(MAX_TICK), reader.below(MAX_TICK)
        floor, last, successor, serial = (reader.natural() for _ in range(4))
        voters = tuple(reader.below(MAX_TICK) for _ in range(reader.below(MAX_VOTERS + 1)))
        guests: list[OtherGuest] = []
        most = _MOST_NAMED if me in voters[:BACKUP_HOSTS] else 2 * MAX_VOTERS
        while reader.left():
            id = reader.below(MAX_TICK)
            key, secret = reader.raw(KEY_BYTES), reader.raw(SECRET_BYTES)
            guests.append(OtherGuest(id, key, read_address(reader), secret))
            if len(guests) > most:
                raise Malformed("a migration plan names too many guests")
        if 0 in voters or not {*voters[:BACKUP_HOSTS]} <= {me, *(each.id for each in guests)}:
            raise Malformed("a migration plan lacks a backup host's address")
        return cls(host, me, voters, tuple(guests), floor, last, successor, serial)
