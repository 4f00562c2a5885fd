"""Real sockets that obey a link."""

import random
from collections.abc import Callable

from tickwire.testing.pipes import Direction, LinkPipe, Mailbox, StreamPipe
from tickwire.transport.client_transports import ClientTransport, Path
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket, SocketWrapper
from tickwire.transport.stream_framing import TransportName


class _ConditionedDirection:
    """One direction of a real transport, which may turn out to be UDP or a stream."""

    def __init__(
        self, transport: ClientTransport, forth: Direction, back: Direction, rng: random.Random
    ) -> None:
        self._transport = transport
        self._pipe = LinkPipe(forth, rng, transport.now())
        self._datagrams, self.stream = Mailbox(), StreamPipe(self._pipe, forth, back)

    def post(self, packet: bytes) -> None:
        if self._transport.kind == "udp":
            self._datagrams.post(packet, self._pipe.arrivals(packet, self._transport.now()))
        else:
            self.stream.post(packet, self._transport.now())

    def collect(self) -> list[bytes]:
        return self._datagrams.collect(self._transport.now()) + self.stream.collect(
            self._transport.now()
        )


class ConditionedTransport:
    """A real transport, made worse. A delayed packet leaves at the first frame after it is due."""

    def __init__(
        self, transport: ClientTransport, up: Direction, down: Direction, rng: random.Random
    ) -> None:
        self.name, self.clock_offset = transport.name, transport.clock_offset
        self._transport = transport
        self._up, self._down = (
            _ConditionedDirection(transport, up, down, rng),
            _ConditionedDirection(transport, down, up, rng),
        )

    @property
    def kind(self) -> TransportName:
        return self._transport.kind

    @property
    def openings(self) -> int:
        return self._transport.openings

    @property
    def path(self) -> Path | None:
        return self._transport.path

    @property
    def server_key(self) -> bytes | None:
        return self._transport.server_key

    def now(self) -> float:
        return self._transport.now()

    def send(self, datagram: bytes) -> None:
        self._up.post(datagram)
        self._flush()

    def receive(self) -> list[bytes]:
        self._flush()
        openings = self.openings
        for datagram in self._transport.receive():
            self._down.post(datagram)
        if self.openings != openings:
            self._up.stream.clear()  # it was meant for the stream that broke
        return self._down.collect()

    def try_anew(self) -> None:
        self._transport.try_anew()

    def close(self, finish: Callable[[], bool]) -> None:
        self._transport.close(finish)

    def _flush(self) -> None:
        for datagram in self._up.collect():
            self._transport.send(datagram)


class ConditionedSocket(SocketWrapper):
    """A peer's real socket, made worse in the same way."""

    def __init__(
        self, socket: DatagramSocket, up: Direction, down: Direction, rng: random.Random
    ) -> None:
        super().__init__(socket)
        self._up, self._down = LinkPipe(up, rng, socket.now()), LinkPipe(down, rng, socket.now())
        self._outgoing, self._incoming = Mailbox(), Mailbox()

    def send(self, datagrams: Datagrams) -> None:
        for each in datagrams:
            self._outgoing.post(each, self._up.arrivals(each[0], self.now()))
        self._socket.send(self._outgoing.collect(self.now()))

    def receive(self) -> Datagrams:
        for each in self._socket.receive():
            self._incoming.post(each, self._down.arrivals(each[0], self.now()))
        return self._incoming.collect(self.now())
