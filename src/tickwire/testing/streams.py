"""TCP and WebSocket on the simulator's network."""

import math
from collections.abc import Callable
from typing import Any

from tickwire.testing.network import DATAGRAM, Machine, VirtualSocket
from tickwire.testing.pipes import StreamPipe
from tickwire.transport.client_transports import Stream, StreamTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.stream_framing import Deframer, StreamAddress, TransportName, framed


class VirtualStreamTransport(StreamTransport):
    """A client's transport over one simulated stream after another."""

    def __init__(self, machine: Machine, server: Any, kind: TransportName) -> None:
        super().__init__(f"{server[0]}:{server[1]}", kind, lambda: machine.clock())
        self._machine, self._server = machine, server
        self._address = StreamAddress(machine.host, next(machine.network.ports), 0, kind)

    def clock_offset(self) -> float:
        return self._machine.clock_offset

    def open_stream(self) -> Stream:
        serial = self._address.serial + 1
        self._address = self._address._replace(host=self._machine.host, serial=serial)
        return _VirtualStream(self._machine, self._address, self._server)

    def close(self, finish: Callable[[], bool]) -> None:
        """What has been written still arrives."""
        self._machine.closing.append((finish, lambda: self._machine.unbind(self._address)))


class _VirtualStream:
    """Opens after a round trip. If the link is rebound, it breaks, and loses what it holds."""

    def __init__(self, machine: Machine, address: StreamAddress, server: Any) -> None:
        link, network = machine.link, machine.network
        self._machine, self._network = machine, network
        self._address, self._server = address, server
        self._down, self._up = StreamPipe(machine.down, link.up), StreamPipe(machine.up, link.down)
        self._rebinds, self._opens_at = link.rebinds, network.now + link.rtt
        self._deframer, self._wakes_at, self._closed = Deframer(), math.inf, False
        machine.bind(address, self)

    @property
    def is_open(self) -> bool:
        return self._network.now >= self._opens_at

    @property
    def _is_broken(self) -> bool:
        return self._closed or self._machine.link.rebinds != self._rebinds

    def read(self) -> bytes:
        if self._is_broken and self._machine.hears_resets:
            raise Disconnected(Cause.CLOSED, "connection reset")
        data = b"".join(self._down.collect(self._network.now))
        if self._is_broken:
            self._down.clear()
        return data

    def write(self, data: bytes) -> None:
        """`data` is one packet, after its length."""
        if not self._network.is_intercepted(data[2:], self._address, self._server):
            self._up.post(data, self._network.now)
            self._wake()

    def close(self) -> None:
        self._closed = True
        self._machine.unbind(self._address)

    def take(self, datagram: bytes, sender: VirtualSocket, to: Any) -> None:
        self.deliver(datagram, self._server, [self._network.now])

    def deliver(self, datagram: bytes, source: Any, times: list[float]) -> None:
        if not self._is_broken:
            self._down.post(framed([datagram]), times[0])

    def _wake(self) -> None:
        if (time := self._up.next_time) < self._wakes_at:
            self._wakes_at = time
            self._network.schedule(time, DATAGRAM, self._reach_server)

    def _reach_server(self) -> None:
        if self._is_broken:
            return
        now, server = self._network.now, self._network.destinations.get(self._server)
        for packet in self._deframer.feed(b"".join(self._up.collect(now))):
            if server:
                server.deliver(packet, self._address, [now])
        if self._wakes_at <= now + 1e-9:
            self._wakes_at = math.inf
        self._wake()
