"""A server's connections: from a datagram to its session, and from each session to datagrams."""

import math
from typing import Any

from tickwire.play.session import Session
from tickwire.play.time_delay import Hold
from tickwire.transport import packets
from tickwire.transport.connection import Connection


class Peer:
    def __init__(
        self, connection: Connection, address: Any, session: Session | None, hold: Hold | None
    ) -> None:
        self.connection = connection
        self.address = address
        self.session = session
        """None while a refusal is being delivered."""
        self.hold = hold
        """Only with `even_latency`."""


class Peers:
    def __init__(self, tick_rate: float) -> None:
        self.by_id: dict[int, Peer] = {}
        self.datagrams: list[tuple[bytes, Any]] = []
        """To be sent."""
        self.origin = 0.0
        """When tick 0 was, if no ticks had been given up."""
        self.next_tick = 1
        self.has_backlog = False
        self._tick_rate = tick_rate

    def handle(self, datagrams: list[tuple[bytes, Any]], now: float) -> list[tuple[bytes, Any]]:
        """Returns those that are not for a connection."""
        others = []
        for datagram, address in datagrams:
            id = packets.connection_id(datagram)
            peer = self.by_id.get(id or 0)
            if id is None:
                others.append((datagram, address))
            elif peer is not None and peer.hold is None:
                self._deliver(peer, datagram, address, now)
            elif peer is not None and peer.hold is not None:
                peer.hold.incoming.add((datagram, address), peer.hold.until(now))
                self.release(peer, now)
        return others

    def _deliver(self, peer: Peer, datagram: bytes, address: Any, now: float) -> None:
        received = peer.connection.handle_packet(datagram, now)
        if received is None:
            return
        if received.newest:
            peer.address = address
        if peer.session is not None:
            time = (now - self.origin) * self._tick_rate
            peer.session.handle(received, min(time, self.next_tick))

    def release(self, peer: Peer, now: float) -> None:
        """Pass on what has been held for long enough."""
        assert peer.hold is not None
        for datagram, address in peer.hold.incoming.release(now):
            self._deliver(peer, datagram, address, now)
        self.datagrams += [(each, peer.address) for each in peer.hold.outgoing.release(now)]

    def poll(self, now: float) -> None:
        closed, self.has_backlog = [], False
        for peer in self.by_id.values():
            for datagram in peer.connection.poll_packets(now):
                if peer.hold is None:
                    self.datagrams.append((datagram, peer.address))
                else:
                    peer.hold.outgoing.add(datagram, peer.hold.until(now))
            if peer.hold is not None:
                self.release(peer, math.inf if peer.connection.closed else now)
            self.has_backlog |= peer.connection.backlog > 0
            if peer.connection.closed:
                closed.append(peer.connection.id)
        for id in closed:
            del self.by_id[id]
