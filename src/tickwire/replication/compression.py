"""Compression of large reliable messages.

The size of compressed data tells how alike its parts are. So if a secret were compressed with text
that another player wrote, that player could guess at the secret and watch the sizes. A message is
therefore cut into chunks that are each compressed alone: one an argument or a field. A collection
or a structure with text in it could hold both, so it is compressed only if every player may read it
anyway.
"""

import zlib
from collections.abc import Iterable

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.signatures import MAX_ARGUMENTS, RpcArguments
from tickwire.replication.messages import MessageType
from tickwire.transport.channels import MAX_MESSAGE

_SMALLEST = 256
"""A chunk of fewer bytes than this is not worth compressing."""
_MOST_RATIO = 64
"""The highest compression ratio allowed. It bounds the work that a peer can ask for."""
_SAMPLE_BYTES = 4096
_THOROUGH_BYTES = 1 << 16
"""Longer chunks get zlib's fastest level, because the tick is waiting."""


def may_compress(kind: FieldKind, *, public: bool) -> bool:
    return public or not (isinstance(kind, CompositeKind) and kind.has_text)


def body_of(arguments: RpcArguments, *, public: bool, reliable: bool = True) -> "MessageBody":
    return MessageBody(
        (data, reliable and may_compress(kind, public=public)) for kind, data in arguments.values
    )


class MessageBody:
    """The part of a message after its header, compressed once however many are sent it."""

    def __init__(self, chunks: Iterable[tuple[bytes, bool]]) -> None:
        """Each chunk comes with whether it may be compressed."""
        parts = [(data, _deflated(data) if allowed else None) for data, allowed in chunks]
        self._packed = any(deflated for _, deflated in parts)
        self._data = b"".join(_chunk(*part) if self._packed else part[0] for part in parts)

    def after(self, start: bytes) -> bytes:
        """The whole message, given its header."""
        if not self._packed:
            return start + self._data
        return bytes([MessageType.PACKED]) + _chunk(start, None) + self._data


def _deflated(data: bytes) -> bytes | None:
    """The compressed data, or None if compressing would save little."""
    if len(data) < _SMALLEST:
        return None
    if len(data) > _THOROUGH_BYTES:
        starts = range(0, len(data), max(len(data) // 8, _SAMPLE_BYTES))
        sample = b"".join(data[at : at + _SAMPLE_BYTES] for at in starts)
        if len(zlib.compress(sample, 1)) > 0.95 * len(sample):
            return None
    level = 1 if len(data) > _THOROUGH_BYTES else 6
    deflated = zlib.compress(data, level, -zlib.MAX_WBITS)
    deflated = deflated.ljust(len(data) // _MOST_RATIO + 1, b"\0")
    return deflated if len(deflated) < 0.9 * len(data) else None


def _chunk(data: bytes, deflated: bytes | None) -> bytes:
    writer = Writer()
    writer.natural(len(data) if deflated else 0)
    writer.sized(deflated or data)
    return writer.finish()


def start_of(message: bytes) -> Reader:
    """A reader of a message's header, from its type byte on, with nothing decompressed."""
    reader = Reader(message)
    if reader.byte() != MessageType.PACKED:
        return Reader(message)
    if reader.natural():
        raise Malformed("the start of a message is compressed")
    return Reader(reader.sized())


def unpacked(message: bytes) -> Reader:
    """A reader of a whole message, from its type byte on, decompressed if need be."""
    reader = Reader(message)
    if reader.byte() != MessageType.PACKED:
        return Reader(message)
    whole = bytearray()
    for _ in range(1 + MAX_ARGUMENTS):
        if not reader.left():
            break
        size, data = reader.natural(), reader.sized()
        if size > _MOST_RATIO * len(data) or len(whole) + (size or len(data)) > MAX_MESSAGE:
            raise Malformed("a compressed message is too large")
        whole += _inflated(data, size) if size else data
    if reader.left():
        raise Malformed("a compressed message has too many chunks")
    return Reader(bytes(whole))


def _inflated(data: bytes, size: int) -> bytes:
    try:
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size)
    except zlib.error as error:
        raise Malformed(f"a compressed message is damaged: {error}") from None
    if len(inflated) != size:
        raise Malformed("a compressed message is cut short")
    return inflated
