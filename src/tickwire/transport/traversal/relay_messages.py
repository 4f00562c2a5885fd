"""What a relay and the members of its rooms say to each other.

A member makes an ordinary connection to the relay, which so learns its key and its public address.
It asks to MEET others by their keys, and both are then sent an INTRODUCTION. Whatever the two send
each other through the relay is outside that connection, and is encrypted end to end.
"""

import enum
import hmac
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.transport.handshake import KEY_BYTES, RELAYED, TAG_BYTES
from tickwire.transport.origins import read_address, write_addresses

ROOM_BYTES = SECRET_BYTES = 16
PERMIT_BYTES = ROOM_BYTES + TAG_BYTES
RUN_BYTES = 8
CHANNEL_BYTES = 4
RELAYED_BYTES = len(RELAYED) + CHANNEL_BYTES
"""What the relay adds to a datagram. The longest then still fits in IPv6's smallest MTU."""
MOST_ADDRESSES = 8
TIMEOUT = 3.0
"""The timeout of the connection to the relay. Reconnecting does not interrupt direct paths."""


class RelayMessage(enum.IntEnum):
    """The type of a message between a relay and a member."""

    MEET, INTRODUCTION, LEFT = range(3)


def permit_for(relay_secret: bytes, room: bytes, key: bytes) -> bytes:
    """Lets the holder of this key into this room, and is of no use to anyone else."""
    return room + hmac.digest(relay_secret, b"permit" + room + key, "sha256")[:TAG_BYTES]


def _read_addresses(reader: Reader, most: int) -> list[Any]:
    found: list[Any] = []
    while reader.left():
        if len(found) == most:
            raise Malformed(f"there are over {most} addresses")
        found.append(read_address(reader))
    return found


class RelayHello(NamedTuple):
    """What a member introduces itself with, in the handshake."""

    permit: bytes
    run: bytes
    """Tells a program that has started afresh from one that has only dialled again."""
    addresses: list[Any]
    """The addresses of the member's own network interfaces."""

    def encode(self) -> bytes:
        writer = Writer()
        writer.raw(self.permit + self.run)
        write_addresses(writer, self.addresses[:MOST_ADDRESSES])
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader) -> "RelayHello":
        permit, run = reader.raw(PERMIT_BYTES), reader.raw(RUN_BYTES)
        return cls(permit, run, _read_addresses(reader, MOST_ADDRESSES))


class PeerIntroduction(NamedTuple):
    """What a relay tells each of two members, so that they can reach each other."""

    key: bytes
    channel: bytes
    """Names the pair to the relay, in both directions."""
    secret: bytes
    """The key that authenticates the pair's probes."""
    addresses: list[Any]
    """The other member's public address, followed by those of its own interfaces."""

    def encode(self) -> bytes:
        writer = Writer()
        writer.byte(RelayMessage.INTRODUCTION)
        writer.raw(self.key + self.channel + self.secret)
        write_addresses(writer, self.addresses)
        return writer.finish()

    @classmethod
    def read(cls, reader: Reader) -> "PeerIntroduction":
        key, channel = reader.raw(KEY_BYTES), reader.raw(CHANNEL_BYTES)
        secret, public = reader.raw(SECRET_BYTES), read_address(reader)
        return cls(key, channel, secret, [public, *_read_addresses(reader, MOST_ADDRESSES)])
