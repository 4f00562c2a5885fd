"""The transport for an address that names none: UDP, or TCP if that gets no answer."""

import math
from collections.abc import Callable

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.tcp import TcpTransport
from tickwire.net.udp import UdpTransport
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Disconnected

HEAD_START = 1.0
"""For so long only UDP is tried. That is twenty tries, so mere loss puts no player on TCP."""


class FallbackTransport(clock.RealTime, ClientTransport):
    """Tries UDP, then both UDP and TCP, and keeps whichever the server first answers on."""

    def __init__(self, address: Address, udp: ClientTransport | None = None) -> None:
        self.name = address.host_and_port
        self._address = address
        self._transports: list[ClientTransport] = [udp or UdpTransport(address)]
        self._fall_back_at: float | None = None

    def send(self, datagram: bytes) -> None:
        for each in self._transports:
            each.send(datagram)

    def receive(self) -> list[bytes]:
        if found := self._transports[0].receive():
            self._keep(self._transports[0])
        elif len(self._transports) > 1:
            found = self._receive_by_tcp()
        elif self._fall_back_at is None:
            self._fall_back_at = self.now() + HEAD_START
        elif self.now() >= self._fall_back_at:
            self._transports.append(TcpTransport(self._address))
        self.kind, self.openings = self._transports[0].kind, self._transports[0].openings
        return found

    def _receive_by_tcp(self) -> list[bytes]:
        try:
            found = self._transports[1].receive()
        except Disconnected:  # the server may yet start
            self._keep(self._transports[0])
            self._fall_back_at = None
            return []
        if found:
            self._keep(self._transports[1])
        return found

    def _keep(self, kept: ClientTransport) -> None:
        for each in self._transports:
            if each is not kept:
                each.close(lambda: True)
        self._transports, self._fall_back_at = [kept], math.inf

    def try_anew(self) -> None:
        self._transports[0].try_anew()

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        for each in self._transports:
            each.close(lambda: True)
