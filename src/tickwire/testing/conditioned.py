"""Makes the traffic of real sockets obey a link."""

import math
import random
from typing import Any

from tickwire.testing.pipes import Direction, LinkPipe, Mailbox, StreamPipe
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket, SocketWrapper
from tickwire.transport.stream_framing import StreamAddress, transport_of

_MOST_ADDRESSES = 4096


class ConditionedDirection:
    """Delays and loses packets in one direction, as UDP or a stream would, by their addresses."""

    def __init__(self, forth: Direction, back: Direction, *, per_address: bool = False) -> None:
        """With `per_address`, each address has a link of its own. Otherwise all share one."""
        self._forth, self._back, self._per_address = forth, back, per_address
        self._rng, self._mailbox = random.Random(), Mailbox()
        self._pipes: dict[Any, LinkPipe] = {}
        """By address, in the order of their last use."""
        self._streams: dict[Any, StreamPipe] = {}

    @property
    def next_time(self) -> float:
        return min([self._mailbox.next_time, *(each.next_time for each in self._streams.values())])

    def carry(self, datagrams: Datagrams, now: float) -> Datagrams:
        """Take these in, and return all that have got through by now."""
        for data, address in datagrams:
            pipe = self._pipe_to(address if self._per_address else None, now)
            if transport_of(address) == "udp":
                self._mailbox.post((data, address), pipe.arrivals(data, now))
            else:
                if address not in self._streams:
                    self._streams[address] = StreamPipe(pipe, self._back)
                self._streams[address].post(data, now)
        streamed = [(data, to) for to, each in self._streams.items() for data in each.collect(now)]
        self._streams = {to: s for to, s in self._streams.items() if s.next_time < math.inf}
        return self._mailbox.collect(now) + streamed

    def _pipe_to(self, address: Any, now: float) -> LinkPipe:
        known = self._pipes.pop(address, None)
        pipe = self._pipes[address] = known or LinkPipe(self._forth, self._rng, now)
        if len(self._pipes) > _MOST_ADDRESSES:
            del self._pipes[next(iter(self._pipes))]
        return pipe


class ConditionedTransport:
    """A real transport, made worse. A delayed packet leaves at the first frame after it is due."""

    def __init__(self, transport: ClientTransport, up: Direction, down: Direction) -> None:
        self._transport = transport
        self._up, self._down = ConditionedDirection(up, down), ConditionedDirection(down, up)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    @property
    def _route(self) -> StreamAddress:
        """Stands for the stream, or the UDP socket, that the transport is using now."""
        return StreamAddress("", 0, self._transport.openings, self._transport.kind)

    def send(self, datagram: bytes) -> None:
        self._pass_up([(datagram, self._route)])

    def receive(self) -> list[bytes]:
        self._pass_up([])
        arrived = [(datagram, self._route) for datagram in self._transport.receive()]
        return [datagram for datagram, _ in self._down.carry(arrived, self.now())]

    def _pass_up(self, datagrams: Datagrams) -> None:
        for datagram, route in self._up.carry(datagrams, self.now()):
            if route == self._route:  # What was meant for a stream that has broken is lost.
                self._transport.send(datagram)


class ConditionedSocket(SocketWrapper):
    """A peer's real socket, made worse in the same way."""

    def __init__(self, socket: DatagramSocket, up: Direction, down: Direction) -> None:
        super().__init__(socket)
        self._up, self._down = ConditionedDirection(up, down), ConditionedDirection(down, up)

    def send(self, datagrams: Datagrams) -> None:
        self._socket.send(self._up.carry(datagrams, self.now()))

    def receive(self) -> Datagrams:
        return self._down.carry(self._socket.receive(), self.now())
