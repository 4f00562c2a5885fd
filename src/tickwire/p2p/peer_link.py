"""The connection to one other peer, and what has come over it.

Most messages say how things stand, so only the latest of each kind is kept, for whoever asks.
"""

import contextlib
import enum
from collections import deque
from collections.abc import Iterator
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.p2p.turn_streams import IncomingStream, OutgoingStream, PeerStatus, read_runs
from tickwire.p2p.turns import TOKEN_BYTES
from tickwire.replication.compression import MessageBody, unpacked
from tickwire.replication.messages import MessageType
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery, Message
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.token_bucket import TokenBucket

_RATE, _BURST = 5000, 65_536
"""Of packets and the frames in them."""


class PeerMessage(enum.IntEnum):
    """The first byte of a message. docs/wire.md has their contents."""

    DESCRIPTION = MessageType.DESCRIPTION
    GREETING, DIRECTORY, READY, START, WATCH, STATE, RECORDS, SEAT = range(16, 24)
    TURNS, REPORT, DOUBT, EVIDENCE, DROPPED, STANDING = range(24, 30)


class PeerLink:
    def __init__(self, connection: Connection, address: Any, key: bytes, now: float) -> None:
        self.connection = connection
        self.address = address
        self.key = key
        self.token = b""
        """Once it has greeted us."""
        self.greeting: Message | None = None
        """Ours."""
        self.parting = Cause.CLOSED
        """What to close it with. CLOSED promises that we have not played on without that peer."""
        self.token_bucket = TokenBucket(_RATE, _BURST)
        self.acked_at = self.heard_at = now
        self.status = PeerStatus()
        self.fresh = False
        """Whether the status is from this frame."""
        self.inflows, self.outflows = (
            (IncomingStream(), IncomingStream()),
            (OutgoingStream(), OutgoingStream()),
        )
        """Of turns, and of pledges."""
        self.feed: deque[bytes] = deque()
        """STATE and RECORDS, of which each counts."""
        self._feed_bytes = 0
        self._mail: dict[int, bytes] = {}

    @property
    def is_open(self) -> bool:
        return self.connection.ending is None

    @property
    def has_stopped(self) -> bool:
        """Whether the other peer has said that it plays no more, and has not played on alone."""
        ending = self.connection.ending
        return bool(self.connection.closed_by_peer and ending and ending.cause is Cause.CLOSED)

    @property
    def is_mutual(self) -> bool:
        """Whether each end knows who the other is."""
        return self.is_open and bool(self.token and self.greeting and self.greeting.delivered)

    def send(
        self, note: PeerMessage, data: bytes = b"", *, compress: bool = False
    ) -> Message | None:
        try:
            message = MessageBody([(data, compress)]).after(bytes([note]))
            return self.connection.send(message, Delivery.ORDERED)
        except (Backlog, ValueError) as error:
            self.connection.abort(Cause.BACKLOG, f"the match cannot be sent: {error}")
            return None

    def take(self, note: PeerMessage) -> Reader | None:
        return Reader(self._mail.pop(note)) if note in self._mail else None

    def next_of_feed(self) -> Reader:
        self._feed_bytes -= len(self.feed[0]) + BOOKKEEPING_BYTES
        return Reader(self.feed.popleft())

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """For reading what it has sent."""
        try:
            yield
        except Malformed as error:
            self.connection.abort(Cause.PROTOCOL, f"a peer broke the protocol: {error}")

    def handle(self, received: PacketContents, now: float) -> None:
        self.heard_at = now
        for heads in received.receipts:
            self.acked_at = now
            for outflow, head in zip(self.outflows, heads, strict=True):
                outflow.acked = max(outflow.acked, head)
        with self.blamed():
            for message in received.messages:
                self._handle_message(unpacked(message))
            if received.state:
                reader = Reader(received.state)
                status = PeerStatus.read(reader)
                read_runs(reader, status.confirmed, self.inflows)
                if received.newest:
                    self.status, self.fresh = status, True

    def _handle_message(self, reader: Reader) -> None:
        note = reader.byte()
        if note == PeerMessage.GREETING and not self.token:
            self.token = reader.raw(TOKEN_BYTES)
        elif note == PeerMessage.TURNS:
            read_runs(reader, 0, self.inflows)
        elif note in (PeerMessage.STATE, PeerMessage.RECORDS):
            self.feed.append(bytes([note]) + reader.rest())
            self._feed_bytes += len(self.feed[-1]) + BOOKKEEPING_BYTES
            if self._feed_bytes > MAX_BACKLOG:
                raise Malformed("over 64 MiB of a match is waiting to be played")
        elif note in tuple(PeerMessage):
            self._mail[note] = reader.rest()
        else:
            raise Malformed(f"unknown message {note}")
