"""The frames of a packet, apart from those of messages, whose types are `Delivery`."""

from tickwire.codec.buffers import Reader, Writer
from tickwire.game.logs import printable
from tickwire.game.text import shorten
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.redirects import Redirect

END, MORE_ACKS, CLOSE, SLOW_READER, PAD, PADDING, COOKIE = 0, *range(4, 10)
MAX_REASON = 500
"""Bytes of a closing reason; a longer one is shortened."""
_CAUSES = list(Cause)


def padding(size: int) -> bytes:
    if size < 3:
        return bytes([PAD]) * size
    return bytes([PADDING]) + (size - 3).to_bytes(2) + bytes(size - 3)


def write_close(ending: Disconnected) -> bytes:
    writer = Writer()
    writer.byte(CLOSE)
    writer.natural(_CAUSES.index(ending.cause))
    writer.sized(shorten(ending.reason, MAX_REASON).encode())
    if ending.cause is Cause.REDIRECTED:
        writer.byte(ending.redirect is not None)
        if ending.redirect:
            ending.redirect.write(writer)
    return writer.finish()


def read_close(reader: Reader) -> tuple[Cause, str, Redirect | None]:
    cause = _CAUSES[reader.below(len(_CAUSES))]
    reason = printable(reader.sized()[:MAX_REASON].decode(errors="replace"))
    has_redirect = cause is Cause.REDIRECTED and reader.byte()
    return cause, reason, Redirect.read(reader) if has_redirect else None
