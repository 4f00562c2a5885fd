"""Messages: cut into pieces, resent until acknowledged, and put together again.

Each reliable channel numbers its messages from zero, and the numbers never wrap. A sender keeps
within `MAX_AHEAD` messages and `MAX_BACKLOG` bytes of the oldest one that is not yet delivered.
That bounds what a receiver has to hold, so a receiver refuses anything beyond it.
"""

import enum
from collections import deque
from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader, Writer

PIECE_BYTES = 1100
MAX_MESSAGE = (16 << 20) + 1024
"""A 16 MiB value, and room for what goes with it."""
MAX_BACKLOG = 64 << 20
MAX_AHEAD = 4096
BOOKKEEPING_BYTES = 256
"""Counted against the backlog for each message, so that tiny ones are bounded too."""
_MOST_CUT = 2048
"""Pieces of large messages that may be queued or in flight. The rest are cut as these are
acknowledged, so that a message which many clients share costs each of them little memory."""


class Delivery(enum.IntEnum):
    """How a message is delivered. The value is also the type of the frame that carries it."""

    UNRELIABLE = 1
    ORDERED = 2
    UNORDERED = 3


class Backlog(ConnectionError):
    """Too much reliable data is waiting to be acknowledged."""


def check_size(what: str, size: int, delivery: Delivery) -> None:
    if delivery is Delivery.UNRELIABLE and size > PIECE_BYTES:
        raise ValueError(f"{what} takes {size:,} bytes; the limit is {PIECE_BYTES:,} if unreliable")
    if size > MAX_MESSAGE:
        raise ValueError(f"{what} takes {size:,} bytes; the limit is 16 MiB")


def _count_pieces(size: int) -> int:
    return max(1, -(-size // PIECE_BYTES))


class Message:
    """An outgoing reliable message, and which of its pieces have been acknowledged."""

    def __init__(self, channel: "SendQueue", number: int, data: bytes) -> None:
        self.channel = channel
        self.number = number
        self.data = data
        self.uncut = range(_count_pieces(len(data)))
        """The indexes of the pieces that have not yet been queued."""
        self.unacked: set[int] = set()
        """The indexes of the pieces that have been queued and not yet acknowledged."""

    @property
    def delivered(self) -> bool:
        return not (self.unacked or self.uncut)

    def cut(self, most: int) -> list["Fragment"]:
        indexes, self.uncut = self.uncut[:most], self.uncut[most:]
        self.unacked.update(indexes)
        return [Fragment(self, index) for index in indexes]


@dataclass(slots=True)
class Fragment:
    """One piece of a reliable message, small enough for a packet."""

    message: Message
    index: int

    def frame(self) -> bytes:
        message, start = self.message, self.index * PIECE_BYTES
        writer = Writer()
        writer.byte(message.channel.delivery)
        writer.natural(message.number)
        writer.natural(len(message.data))
        if len(message.data) > PIECE_BYTES:
            writer.natural(self.index)
        writer.raw(message.data[start : start + PIECE_BYTES])
        return writer.finish()


def read_piece(reader: Reader) -> tuple[int, int, int, bytes]:
    """The number and size of its message, its index, and its bytes."""
    number, size = reader.natural(), reader.below(MAX_MESSAGE + 1)
    index = reader.below(_count_pieces(size)) if size > PIECE_BYTES else 0
    return number, size, index, reader.raw(min(size - index * PIECE_BYTES, PIECE_BYTES))


class SendQueue:
    """The sending end of a reliable channel: holds each message until it is acknowledged."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        self.backlog = 0
        self.pieces_acked = 0
        self.small: deque[Fragment] = deque()
        self.large: deque[Fragment] = deque()
        """Pieces to send. Those of large messages have their own queue, of lower priority."""
        self._open: deque[Message] = deque()
        self._waiting: deque[Message] = deque()
        self._uncut: list[Message] = []
        self._next_number = self._large_pieces = 0

    def add(self, data: bytes) -> Message:
        if self.backlog + len(data) + BOOKKEEPING_BYTES > MAX_BACKLOG:
            raise Backlog("over 64 MiB of reliable messages are waiting to be acknowledged")
        message = Message(self, self._next_number, data)
        self._next_number += 1
        self.backlog += len(data) + BOOKKEEPING_BYTES
        self._waiting.append(message)
        self._admit()
        return message

    def acknowledge(self, piece: Fragment) -> None:
        if piece.index not in piece.message.unacked:
            return
        piece.message.unacked.remove(piece.index)
        self.pieces_acked += 1
        self._large_pieces -= self._queue(piece.message) is self.large
        while self._open and self._open[0].delivered:
            message = self._open.popleft()
            self.backlog -= len(message.data) + BOOKKEEPING_BYTES
            message.data = b""
        self._admit()

    def resend(self, piece: Fragment) -> None:
        self._queue(piece.message).appendleft(piece)

    def _queue(self, message: Message) -> deque[Fragment]:
        return self.large if len(message.data) > PIECE_BYTES else self.small

    def _admit(self) -> None:
        while self._waiting and len(self._open) < MAX_AHEAD:
            message = self._waiting.popleft()
            self._open.append(message)
            if len(message.data) > PIECE_BYTES:
                self._uncut.append(message)
            else:
                self.small += message.cut(1)
        while self._uncut and self._large_pieces < _MOST_CUT:
            pieces = self._uncut[0].cut(_MOST_CUT - self._large_pieces)
            self.large += pieces
            self._large_pieces += len(pieces)
            if not self._uncut[0].uncut:
                del self._uncut[0]


@dataclass(slots=True)
class _PartialMessage:
    """The pieces that have arrived of a message that is not yet whole."""

    size: int
    pieces: dict[int, bytes]


class ReceiveQueue:
    """The receiving end of a reliable channel: reassembles messages and drops duplicates."""

    def __init__(self, delivery: Delivery) -> None:
        self._ordered = delivery is Delivery.ORDERED
        self._oldest = 0
        self._partial: dict[int, _PartialMessage] = {}
        self._whole: dict[int, bytes] = {}
        """Complete messages after a gap. Unordered ones are already delivered, and left empty."""
        self.held = 0
        """The bytes of messages that are incomplete, or that wait for earlier ones."""

    def is_waiting(self) -> bool:
        """Whether some message is known to be on its way."""
        return bool(self._partial or self._whole)

    def read(self, reader: Reader) -> list[bytes]:
        """Take one piece. Returns the messages that can now be delivered."""
        number, size, index, data = read_piece(reader)
        count = _count_pieces(size)
        if number >= self._oldest + MAX_AHEAD:
            raise Malformed("a message is too far ahead of those before it")
        if number < self._oldest or number in self._whole:
            return []
        partial = self._partial.setdefault(number, _PartialMessage(size, {}))
        if partial.size != size:
            raise Malformed("two pieces of one message disagree about its size")
        if index not in partial.pieces:
            partial.pieces[index] = data
            self.held += len(data)
            if self.held > MAX_BACKLOG:
                raise Malformed("too many unfinished messages")
        if len(partial.pieces) < count:
            return []
        del self._partial[number]
        return self._complete(number, b"".join(partial.pieces[at] for at in range(count)))

    def _complete(self, number: int, message: bytes) -> list[bytes]:
        ready = [] if self._ordered else [message]
        self._whole[number] = message if self._ordered else b""
        while self._oldest in self._whole:
            following = self._whole.pop(self._oldest)
            self._oldest += 1
            if self._ordered:
                ready.append(following)
        self.held -= sum(map(len, ready))
        return ready
