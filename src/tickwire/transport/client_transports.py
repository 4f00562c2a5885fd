"""All the I/O that a client does, and the part of it that every kind of stream shares."""

import math
from collections.abc import Callable
from typing import Literal, Protocol

from tickwire.codec.buffers import Malformed
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.stream_framing import Deframer, TransportName, framed

_RETRY_INTERVAL = 0.5
_PATIENCE = 4.0
"""A stream that is silent so long is replaced. It may be dead, and TCP retries ever more rarely."""
_PATIENCE_IN_DOUBT = 0.5
"""The same, after the machine has slept. A server sends at least four packets a second."""

Path = Literal["local", "direct", "relay"]


class ClientTransport(Protocol):
    """Carries packets to and from one server, by UDP, a stream, or the simulator's network.

    A class that inherits from this gets the defaults, which are for UDP with no join code.
    """

    name: str
    kind: TransportName = "udp"
    openings: int = 0
    """How many streams it has opened. What was sent before the last may have been lost."""

    @property
    def path(self) -> Path | None:
        """None while a join code is being followed."""
        return "direct"

    @property
    def server_key(self) -> bytes | None:
        """The key of the server that a join code led to."""
        return None

    def now(self) -> float: ...
    def clock_offset(self) -> float:
        """The calendar's time less `now`. It grows if `now` stops while the machine sleeps."""
        return 0.0

    def send(self, datagram: bytes) -> None: ...
    def receive(self) -> list[bytes]:
        """What has arrived. Raises `Disconnected` if nothing ever can."""

    def try_anew(self) -> None:
        """The server has fallen silent, or this machine has slept, so try a new socket."""
        return

    def close(self, finish: Callable[[], bool]) -> None:
        """Call `finish` now and then until it is true, or not worth waiting for; then close."""


class Stream(Protocol):
    """One TCP connection or WebSocket, which never blocks."""

    @property
    def is_open(self) -> bool: ...
    def read(self) -> bytes:
        """Raises `Disconnected` once it has failed, or has ended and been read to its end."""

    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class StreamTransport(ClientTransport):
    """A `ClientTransport` over one stream after another. A subclass opens and closes them."""

    def __init__(self, name: str, kind: TransportName, now: Callable[[], float]) -> None:
        self.name, self.kind = name, kind
        self.persists = False
        """Whether a stream that fails is replaced. It is, once the server has been heard."""
        self._now = now
        self._stream: Stream | None = None
        self._deframer = Deframer()
        self._opened_at = self._heard_at = self._doubted_until = -math.inf
        self._is_open = False

    def open_stream(self) -> Stream:
        raise NotImplementedError

    def now(self) -> float:
        return self._now()

    def send(self, datagram: bytes) -> None:
        if self._stream and self._is_open:
            self._stream.write(framed([datagram]))

    def receive(self) -> list[bytes]:
        try:
            return self._receive()
        except Disconnected:
            self.close_stream()
            if not self.persists:
                raise
            return []

    def _receive(self) -> list[bytes]:
        now = self.now()
        if self._stream is None:
            if now - self._opened_at < _RETRY_INTERVAL:
                return []
            self._opened_at = self._heard_at = now
            self._stream, self._deframer = self.open_stream(), Deframer()
        try:
            packets = self._deframer.feed(self._stream.read())
        except Malformed:
            raise Disconnected(Cause.PROTOCOL, "what answers is not a Tickwire server") from None
        self.openings += self._stream.is_open and not self._is_open
        self._is_open = self._stream.is_open
        patience = _PATIENCE_IN_DOUBT if now < self._doubted_until else _PATIENCE
        if packets:
            self._heard_at, self.persists = now, True
        elif self.persists and now - self._heard_at > patience:
            self.close_stream()
        return packets

    def try_anew(self) -> None:
        """The stream may be dead, with old data in it, so it is replaced unless more arrives."""
        if self._is_open:
            self._doubted_until = self.now() + _PATIENCE

    def close_stream(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._is_open, self._doubted_until = None, False, -math.inf
