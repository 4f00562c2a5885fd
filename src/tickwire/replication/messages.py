"""The first byte of every message, and the messages that carry calls and their answers."""

import enum
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Reader, naturals
from tickwire.game.accessors import store_of
from tickwire.game.handles import id_of
from tickwire.game.history import MAX_TICK
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.transport.channels import Delivery, check_size

MAX_AWAITS = 32
_CALL_HEADER_BYTES = 24
Awaits = tuple[tuple[int, int], ...]
"""Ids, each with the tick of a change that the client may not have yet."""


class MessageType(enum.IntEnum):
    """The first byte of a message."""

    CALL = 0
    LARGE_VALUE = 1
    DESCRIPTION = 2
    OWN_EFFECT = 3
    RESULT = 4
    REFUSAL = 5
    PACKED = 6
    MIGRATION_PLAN = 7
    MIGRATION_SNAPSHOT = 8
    ROUTE = 9
    MIGRATION_SNAPSHOT_PART = 10
    NUMBERED = 11
    RELEASE = 12
    PROGRESS = 13
    NOT_HOME = 14
    ROOM_NAME = 15
    ROOM_LIST = 16


@dataclass(slots=True)
class CallMessage:
    """A call of an RPC on the wire, in either direction."""

    number: int
    rpc: RpcSignature
    target: int
    arguments: bytes
    tick: int = 0
    """From the server, when to run it. From a client, the number of its request, or 0."""
    awaits: Awaits = ()
    serial: int = 0
    """On a client, its number in the host's journal, or 0."""

    @classmethod
    def of(cls, target: Any, rpc: RpcSignature, arguments: RpcArguments) -> "CallMessage":
        """The header for a call with these arguments. Raises ValueError if it is too large."""
        number = store_of(target).schema.rpc_numbers[type(target), rpc]
        call = cls(number, rpc, id_of(target), b"")
        header = _CALL_HEADER_BYTES + (16 * MAX_AWAITS if rpc.reliable else 0)
        check_size(f"this call of {rpc.label}", arguments.size + header, call.delivery)
        return call

    @property
    def delivery(self) -> Delivery:
        if not self.rpc.reliable:
            return Delivery.UNRELIABLE
        return Delivery.ORDERED if self.rpc.ordered else Delivery.UNORDERED

    def start(self, topic: MessageType = MessageType.CALL) -> bytes:
        """What comes before the arguments."""
        return naturals(topic, self.number, self.target) + _timing(self.tick, self.awaits)

    @classmethod
    def decode(cls, reader: Reader, schema: Schema) -> "CallMessage":
        number = reader.below(len(schema.rpcs))
        target, (tick, awaits) = reader.below(MAX_ID + 1), _read_timing(reader)
        return cls(number, schema.rpcs[number], target, reader.rest(), tick, awaits)


@dataclass(slots=True)
class CallReply:
    """The server's answer to a request: a result, or the reason for a refusal."""

    number: int
    refused: bool
    data: bytes = b""
    tick: int = 0
    awaits: Awaits = ()
    serial: int = 0
    """On a client, its number in the host's journal, or 0."""

    def start(self) -> bytes:
        """What comes before the data."""
        topic = MessageType.REFUSAL if self.refused else MessageType.RESULT
        return naturals(topic, self.number) + _timing(self.tick, self.awaits)

    @classmethod
    def decode(cls, reader: Reader, *, refused: bool) -> "CallReply":
        number, (tick, awaits) = reader.natural(), _read_timing(reader)
        return cls(number, refused, reader.rest(), tick, awaits)


def _timing(tick: int, awaits: Awaits) -> bytes:
    return naturals(tick, len(awaits), *[n for id, changed in awaits for n in (id, tick - changed)])


def _read_timing(reader: Reader) -> tuple[int, Awaits]:
    tick, count = reader.below(MAX_TICK), reader.below(MAX_AWAITS + 1)
    awaits = [(reader.below(MAX_ID + 1), tick - reader.below(tick + 1)) for _ in range(count)]
    return tick, tuple(awaits)
