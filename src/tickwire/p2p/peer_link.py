"""The connection to one other peer, and what has come over it.

Most messages say how things stand, so only the latest of each kind is kept, for whoever asks.
"""

import contextlib
import enum
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader
from tickwire.p2p.turn_streams import IncomingStream, PeerStatus, read_runs
from tickwire.p2p.turns import TOKEN_BYTES
from tickwire.replication.compression import MessageBody, unpacked
from tickwire.replication.messages import MessageType
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery, Message
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.token_bucket import TokenBucket

_RATE, _BURST = 5000, 65_536
"""How many packets and frames, counted together, one peer may send each second and in a burst."""
_IDLE_INTERVAL = 1.0
"""The seconds between packets to a player who has been silent for longer than a seat is kept."""


class PeerMessage(enum.IntEnum):
    """The first byte of a message. docs/wire.md has their contents."""

    DESCRIPTION = MessageType.DESCRIPTION
    GREETING, DIRECTORY, READY, START, WATCH, STATE, RECORDS, SEAT = range(16, 24)
    TURNS, REPORT, DOUBT, EVIDENCE, DROPPED, STANDING = range(24, 30)


class DropNotice(NamedTuple):
    """What a dropped player is told: whether the others have played on, and as a majority."""

    has_gone_on: bool
    by_majority: bool


class PeerLink:
    """The connection to one other peer, with its latest status, turns and messages."""

    def __init__(self, connection: Connection, address: Any, key: bytes, now: float) -> None:
        self.connection = connection
        self.address = address
        self.key = key
        self.token = b""
        """The other peer's token, once its GREETING has arrived."""
        self.greeting: Message | None = None
        """The GREETING that we sent."""
        self.close_cause = Cause.CLOSED
        """The cause to close with. CLOSED promises that we have not played on without that peer."""
        self.rate_limit = TokenBucket(_RATE, _BURST)
        self.acked_at = now
        self.eager_until = math.inf
        """After this time, packets are sent at a low rate for as long as the peer is silent."""
        self.drop_notice: DropNotice | None = None
        """The other peer's latest notice that it has dropped us."""
        self.status = PeerStatus()
        self.fresh = False
        """Whether the status is from this frame."""
        self.incoming = IncomingStream(), IncomingStream()
        """The peer's stream of turns, and its stream of commitments."""
        self.acked = [0, 0]
        """For each of our two streams, the last tick that the peer has acknowledged."""
        self.sent_reliably = 0
        """Our long turns up to this tick have been sent as messages."""
        self.announced: dict[PeerMessage, bytes] = {}
        self.feed: deque[bytes] = deque()
        """The STATE and RECORDS messages. Unlike other types, all of them are kept."""
        self._feed_bytes, self._polled_at = 0, -math.inf
        self._latest: dict[int, bytes] = {}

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

    def is_heard(self, now: float) -> bool:
        return now - self.connection.heard_at < 2 * _IDLE_INTERVAL

    def poll_packets(self, now: float) -> list[bytes]:
        is_idle = now >= self.eager_until and self.is_open and not self.is_heard(now)
        if is_idle and now - self._polled_at < _IDLE_INTERVAL:
            return []
        self._polled_at = now
        return self.connection.poll_packets(now)

    def send(
        self, kind: PeerMessage, data: bytes = b"", *, compress: bool = False
    ) -> Message | None:
        try:
            message = MessageBody([(data, compress)]).after(bytes([kind]))
            return self.connection.send(message, Delivery.ORDERED)
        except (Backlog, ValueError) as error:
            self.connection.abort(Cause.BACKLOG, f"the match cannot be sent: {error}")
            return None

    def announce(self, kind: PeerMessage, data: bytes = b"", *, again: bool = False) -> bool:
        """Send a message if it differs from the last of its type, or `again`. Says if it did."""
        if is_due := again or self.announced.get(kind) != data:
            self.announced[kind] = data
            self.send(kind, data)
        return is_due

    def take(self, kind: PeerMessage) -> Reader | None:
        """Remove and return the latest message of this type, if one has come."""
        return Reader(self._latest.pop(kind)) if kind in self._latest else None

    def next_of_feed(self) -> Reader:
        self._feed_bytes -= len(self.feed[0]) + BOOKKEEPING_BYTES
        return Reader(self.feed.popleft())

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """A block that reads this peer's data. `Malformed` in it aborts the link, and no more."""
        try:
            yield
        except Malformed as error:
            self.connection.abort(Cause.PROTOCOL, f"a peer broke the protocol: {error}")

    def handle(self, received: PacketContents, now: float) -> None:
        for heads in received.receipts:
            self.acked_at = now
            self.acked = list(map(max, self.acked, heads))
        with self.blamed():
            for message in received.messages:
                self._handle_message(unpacked(message))
            if received.state:
                reader = Reader(received.state)
                status = PeerStatus.read(reader)
                read_runs(reader, status.confirmed, self.incoming)
                if received.newest:
                    self.status, self.fresh = status, True

    def _handle_message(self, reader: Reader) -> None:
        kind = reader.byte()
        if kind == PeerMessage.GREETING and not self.token:
            self.token = reader.raw(TOKEN_BYTES)
        elif kind == PeerMessage.TURNS:
            read_runs(reader, 0, self.incoming)
        elif kind == PeerMessage.DROPPED:
            self.drop_notice = DropNotice(bool(reader.below(2)), bool(reader.below(2)))
        elif kind in (PeerMessage.STATE, PeerMessage.RECORDS):
            self.feed.append(bytes([kind]) + reader.rest())
            self._feed_bytes += len(self.feed[-1]) + BOOKKEEPING_BYTES
            if self._feed_bytes > MAX_BACKLOG:
                raise Malformed("over 64 MiB of a match is waiting to be played")
        elif kind in tuple(PeerMessage):
            self._latest[kind] = reader.rest()
        else:
            raise Malformed(f"unknown message {kind}")
