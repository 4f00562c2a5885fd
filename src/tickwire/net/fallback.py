"""A client's port for an address that names no transport: UDP, or TCP if that gets no answer."""

import math
from collections.abc import Callable

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.tcp import TcpTransport
from tickwire.net.udp import UdpTransport
from tickwire.transport.client_transports import ClientTransport, DirectTransport
from tickwire.transport.closing import Disconnected
from tickwire.transport.stream_framing import TransportName

HEAD_START = 1.0
"""UDP's. That is twenty tries, so mere loss does not put a player on TCP."""


class FallbackTransport(DirectTransport):
    def __init__(self, address: Address, udp: ClientTransport | None = None) -> None:
        self.name = address.host_and_port
        self._address = address
        self._ports: list[ClientTransport] = [udp or UdpTransport(address)]
        self._fall_back_at: float | None = None

    @property
    def transport(self) -> TransportName:
        return self._ports[0].transport

    @property
    def openings(self) -> int:
        return self._ports[0].openings

    def now(self) -> float:
        return clock.now()

    def clock_offset(self) -> float:
        return clock.offset()

    def send(self, datagram: bytes) -> None:
        for port in self._ports:
            port.send(datagram)

    def receive(self) -> list[bytes]:
        if found := self._ports[0].receive():
            self._keep(self._ports[0])
        elif len(self._ports) > 1:
            found = self._receive_by_tcp()
        elif self._fall_back_at is None:
            self._fall_back_at = self.now() + HEAD_START
        elif self.now() >= self._fall_back_at:
            self._ports.append(TcpTransport(self._address))
        return found

    def _receive_by_tcp(self) -> list[bytes]:
        try:
            found = self._ports[1].receive()
        except Disconnected:  # the server may yet start
            self._keep(self._ports[0])
            self._fall_back_at = None
            return []
        if found:
            self._keep(self._ports[1])
        return found

    def _keep(self, kept: ClientTransport) -> None:
        for port in self._ports:
            if port is not kept:
                port.close(lambda: True)
        self._ports, self._fall_back_at = [kept], math.inf

    def try_anew(self) -> None:
        self._ports[0].try_anew()

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        for port in self._ports:
            port.close(lambda: True)
