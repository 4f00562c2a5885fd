"""How the nodes of a world tell a client where to connect."""

from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.transport.join_request import JoinIntent, read_intent
from tickwire.transport.room_names import read_room

STANDBY_SECONDS = 1.5
"""A zone ends a standby connection this long after it last expected the player. A client keeps one
for longer, so that it never closes a connection to which it is being handed.
"""
MAX_STANDBYS = 6
MAX_ENTRY_POINTS = 16
_MAX_ADDRESS_BYTES = 262
"""The longest host name, with a port."""


class Redirect(NamedTuple):
    """A node to connect to, by the transport that is already in use, and what to ask of it."""

    address: str
    """The node's address, as HOST:PORT."""
    room: str
    intent: JoinIntent

    def write(self, writer: Writer) -> None:
        writer.sized(self.address.encode())
        writer.sized(self.room.encode())
        writer.byte(self.intent)

    @classmethod
    def read(cls, reader: Reader) -> "Redirect":
        return cls(_read_address(reader), read_room(reader), read_intent(reader))


class Route(NamedTuple):
    """What a player's home zone tells their client about the rest of the world."""

    standbys: tuple[Redirect, ...] = ()
    """The zones to which the player may soon be handed."""
    entry_points: tuple[str, ...] = ()
    """The addresses of nodes that can say where the player is, if their zone falls silent."""

    def encode(self) -> bytes:
        writer = Writer()
        writer.natural(len(standbys := self.standbys[:MAX_STANDBYS]))
        for redirect in standbys:
            redirect.write(writer)
        writer.natural(len(addresses := self.entry_points[:MAX_ENTRY_POINTS]))
        for address in addresses:
            writer.sized(address.encode())
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader) -> "Route":
        standbys = [Redirect.read(reader) for _ in range(reader.below(MAX_STANDBYS + 1))]
        addresses = [_read_address(reader) for _ in range(reader.below(MAX_ENTRY_POINTS + 1))]
        return cls(tuple(standbys), tuple(addresses))


def _read_address(reader: Reader) -> str:
    if len(data := reader.sized()) > _MAX_ADDRESS_BYTES:
        raise Malformed("the address of a node is too long")
    return data.decode(errors="replace")
