"""The outside of a packet on an established connection, and its size limits.

    connection id (3) | sequence, low bits (2) | sealed body | tag (16)

A connection id has its top bit set, which no handshake packet has. The whole sequence number is the
nonce, so a packet opens only if the receiver has expanded the low bits correctly.
"""

from tickwire.codec import intrinsics

MAX_DATAGRAM = 1200
"""Fits in IPv6's smallest MTU of 1,280 with room to spare for a tunnel."""
HEADER_BYTES = 5
ACK_BYTES = 5
OVERHEAD = HEADER_BYTES + ACK_BYTES + 16
MAX_PAYLOAD = MAX_DATAGRAM - OVERHEAD
IP_AND_UDP_BYTES = 28
ID_FLAG = 1 << 23
_OVERHEAD, _MAX_DATAGRAM, _HEADER_BYTES = OVERHEAD, MAX_DATAGRAM, HEADER_BYTES


def connection_id(datagram: bytes) -> int | None:
    """None for a handshake packet, or for junk."""
    if _OVERHEAD <= len(datagram) <= _MAX_DATAGRAM and datagram[0] & 0x80:
        return datagram[0] << 16 | datagram[1] << 8 | datagram[2]
    return None


def header(id: int, sequence: int) -> bytes:
    return intrinsics.big_endian(id << 16 | sequence & 0xFFFF, _HEADER_BYTES)


def expand(low_bits: int, near: int) -> int:
    """The number nearest to `near` that has these low 16 bits."""
    return near + ((low_bits - near + 0x8000) & 0xFFFF) - 0x8000
