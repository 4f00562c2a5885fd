"""What a client or a peer asks for, in the last message of its handshake."""

import enum
from typing import NamedTuple

from tickwire.codec.buffers import Reader, Writer
from tickwire.game.schema.schema import FINGERPRINT_BYTES
from tickwire.transport.packets import MAX_DATAGRAM
from tickwire.transport.room_names import read_room
from tickwire.transport.room_requests import RoomRequest

MAX_REQUEST_BYTES = MAX_DATAGRAM - 101
"""What is left of the handshake's last datagram after its header, key, tags and password proof."""


class JoinIntent(enum.IntEnum):
    """Why a connection is being made. The last three are for a zone that a redirect has named."""

    JOIN = 0
    """To play, wherever the server places this player."""
    PEER = 1
    """To be a peer in a match that has no server."""
    NEW_SEAT = 2
    """To be given a seat, since no zone has this player."""
    RESUME = 3
    """To take the seat that the zone already has for this player."""
    STANDBY = 4
    """To be ready for a handoff to the zone, while playing in another."""


class JoinRequest(NamedTuple):
    """Which game a client has, where it wants to play, and what it has to show."""

    fingerprint: bytes
    """The hash of its game's schema. It comes first, so that any version can compare it."""
    intent: JoinIntent = JoinIntent.JOIN
    room: str = ""
    ticket: bytes = b""
    migration_token: bytes = b""
    """Names this client to each new host. It is empty if the client cannot follow the match."""
    hello: bytes = b""
    """The player's hello, as the game encodes it. It takes the rest of the bytes."""
    room_request: RoomRequest = RoomRequest()

    def encode(self) -> bytes:
        writer = Writer()
        writer.raw(self.fingerprint)
        writer.byte(self.intent)
        for part in (
            self.room.encode(),
            self.room_request.encode(),
            self.ticket,
            self.migration_token,
        ):
            writer.sized(part)
        writer.raw(self.hello)
        return writer.finish()

    @classmethod
    def decode(cls, data: bytes) -> "JoinRequest":
        """Raises `Malformed`."""
        reader = Reader(data)
        fingerprint, intent = reader.raw(FINGERPRINT_BYTES), read_intent(reader)
        room, request = read_room(reader), RoomRequest.decode(reader.sized())
        ticket, token = reader.sized(), reader.sized()
        return cls(fingerprint, intent, room, ticket, token, reader.rest(), request)


def read_intent(reader: Reader) -> JoinIntent:
    return JoinIntent(reader.below(len(JoinIntent)))
