"""Packets on a stream of bytes, such as TCP or a WebSocket: each follows its length."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.transport.packets import MAX_DATAGRAM

TransportName = Literal["udp", "tcp", "websocket"]

_LENGTH_BYTES = 2


class StreamAddress(NamedTuple):
    """The address of one stream, for use wherever a datagram's address would be."""

    host: str
    port: int
    serial: int
    transport: TransportName


def transport_of(address: object) -> TransportName:
    return address.transport if isinstance(address, StreamAddress) else "udp"


def framed(packets: Iterable[bytes]) -> bytes:
    return b"".join([len(packet).to_bytes(_LENGTH_BYTES) + packet for packet in packets])


class Deframer:
    """Splits the bytes of a stream into packets."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The packets that are now whole. After `Malformed`, the stream is of no more use."""
        data, packets, at = self._rest + data, [], 0
        while (start := at + _LENGTH_BYTES) <= len(data):
            size = int.from_bytes(data[at:start])
            if not 0 < size <= MAX_DATAGRAM:
                raise Malformed(f"a packet of {size:,} bytes")
            if start + size > len(data):
                break
            at = start + size
            packets.append(data[start:at])
        self._rest = data[at:]
        return packets
