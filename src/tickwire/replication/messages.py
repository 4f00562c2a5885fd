"""The first byte of every message, and the message that carries a call."""

import enum
from dataclasses import dataclass

from tickwire.codec.buffers import Reader, Writer
from tickwire.schema.references import MAX_ID
from tickwire.schema.schema import Schema
from tickwire.schema.signatures import Signature
from tickwire.transport.channels import Delivery, check_size

_CALL_HEADER_BYTES = 24


class Topic(enum.IntEnum):
    CALL = 0
    PARCEL = 1
    DESCRIPTION = 2


def begin(topic: Topic) -> Writer:
    writer = Writer()
    writer.byte(topic)
    return writer


@dataclass(slots=True)
class CallMessage:
    rpc: Signature
    target: int
    arguments: bytes
    tick: int = 0
    """From the server: the tick of the first snapshot that shows the world after the call."""

    @property
    def delivery(self) -> Delivery:
        if not self.rpc.reliable:
            return Delivery.UNRELIABLE
        return Delivery.ORDERED if self.rpc.ordered else Delivery.UNORDERED

    def check_size(self) -> None:
        what = f"this call of {self.rpc.label}"
        check_size(what, len(self.arguments) + _CALL_HEADER_BYTES, self.delivery)

    def encode(self, schema: Schema) -> bytes:
        writer = begin(Topic.CALL)
        writer.natural(schema.rpcs.index(self.rpc))
        writer.natural(self.target)
        writer.natural(self.tick)
        writer.raw(self.arguments)
        return writer.finish()

    @classmethod
    def decode(cls, reader: Reader, schema: Schema) -> "CallMessage":
        rpc = schema.rpcs[reader.below(len(schema.rpcs))]
        target, tick = reader.below(MAX_ID + 1), reader.below(MAX_ID)
        return cls(rpc, target, reader.rest(), tick)
