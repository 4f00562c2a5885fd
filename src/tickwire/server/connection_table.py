"""A server's connections: from a datagram to its session, and from each session to datagrams."""

import math
from collections.abc import Callable
from typing import Any

from tickwire.game.accessors import (
    violations_of,
)
from tickwire.game.violations import Offence
from tickwire.server.latency_equalizer import AddedDelay
from tickwire.server.session import Session
from tickwire.transport import packets
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.cookies import Cookies
from tickwire.transport.packets import IP_AND_UDP_BYTES
from tickwire.transport.resets import ResetSender
from tickwire.transport.token_bucket import TokenBucket

_RATE, _BURST = 5000, 131_072
"""Of packets and the frames in them, from one client, besides what the rate of its calls needs."""
_IP_AND_UDP_BYTES = IP_AND_UDP_BYTES
_VET_INTERVAL = 0.25
"""Looking for a ban may read a file, so one client cannot have it done more often than this."""
_NO_HOST = "::1"
"""Loopback cannot be banned, so with this address only a ban on the key is found."""


class RemoteClient:
    def __init__(
        self,
        connection: Connection,
        address: Any,
        session: Session | None,
        hold: AddedDelay | None,
        rpc_rate: float,
    ) -> None:
        self.connection = connection
        self.address = address
        """The last at which it has shown that it can be reached."""
        self.token_bucket = TokenBucket(_RATE + 2 * rpc_rate, _BURST + 20 * rpc_rate)
        self.session = session
        """None while a refusal is being delivered."""
        self.hold = hold
        """Only with `even_latency`."""
        self.moved_at = self.vetted_at = -math.inf
        """When the bans were last searched because it moved, and because it was coming back."""


class ConnectionTable:
    def __init__(
        self,
        tick_rate: float,
        cookies: Cookies,
        resets: ResetSender | None = None,
        find_ban: Callable[[bytes, str], str | None] | None = None,
    ) -> None:
        """The last two are for connections that have sessions, and not only refusals."""
        self.by_id: dict[int, RemoteClient] = {}
        self.datagrams: list[tuple[bytes, Any]] = []
        """To be sent."""
        self.origin = 0.0
        """When tick 0 was, if no ticks had been given up."""
        self.next_tick = 1
        self.has_backlog = False
        self.bytes_in = self.bytes_out = self.datagrams_in = self.datagrams_out = self.junk = 0
        self._tick_rate = tick_rate
        self._cookies, self._resets, self._find_ban = cookies, resets, find_ban

    def handle(self, datagrams: list[tuple[bytes, Any]], now: float) -> list[tuple[bytes, Any]]:
        """Returns those that are not for a connection."""
        others = []
        self.datagrams_in += len(datagrams)
        for datagram, address in datagrams:
            self.bytes_in += len(datagram) + _IP_AND_UDP_BYTES
            id = packets.connection_id(datagram)
            peer = self.by_id.get(id or 0)
            if peer is None:
                others.append((datagram, address))
            elif not (peer.hold is None or peer.connection.is_authentic(datagram)):
                self.junk += 1
            elif peer.hold is None:
                self._deliver(peer, datagram, address, now)
            else:
                peer.hold.incoming.add(datagram, address, peer.hold.until(now))
                self.release(peer, now)
        return others

    def _deliver(self, peer: RemoteClient, datagram: bytes, address: Any, now: float) -> None:
        if peer.token_bucket.left(now) < 1:
            return
        received = peer.connection.handle_packet(datagram, now)
        if received is None:
            self.junk += 1
            return
        peer.token_bucket.spend(1 + received.frames)
        if peer.token_bucket.left(now) < 1 and peer.session is not None:
            violation_log = violations_of(peer.session.player)
            violation_log.note(
                Offence.RATE, "refused", "too many packets", limit=peer.token_bucket.rate
            )
        if received.newest and address != peer.address:
            self._follow(peer, received, address, now)
        if peer.connection.dropped and now - peer.vetted_at >= _VET_INTERVAL:
            peer.vetted_at = now
            self._vet(peer, address[0] if address == peer.address else _NO_HOST)
        if peer.session is not None:
            time = (now - self.origin) * self._tick_rate
            peer.session.handle(received, min(time, self.next_tick))

    def _follow(
        self, peer: RemoteClient, received: PacketContents, address: Any, now: float
    ) -> None:
        if challenge := self._cookies.challenge(peer.connection.id, received.cookie, address, now):
            self.datagrams.append((challenge, address))
        elif now - peer.moved_at >= _VET_INTERVAL:  # If not, its next packet is challenged again.
            peer.address, peer.moved_at = address, now
            if peer.session is not None:
                peer.session.player.address = address[0]
            self._vet(peer, address[0])

    def _vet(self, peer: RemoteClient, host: str) -> None:
        """End the connection if its player's key or this host is banned."""
        if peer.session is None or peer.connection.ending is not None or self._find_ban is None:
            return
        if notice := self._find_ban(peer.session.player.key or b"", host):
            peer.connection.abort(Cause.BANNED, notice)

    def expel(self, key: bytes, host: str, notice: str) -> None:
        """For a ban that `find_ban` could find only later, by asking another process."""
        for peer in self.by_id.values():
            is_there = host in (_NO_HOST, peer.address[0])
            if is_there and peer.session is not None and peer.session.player.key == key:
                peer.connection.abort(Cause.BANNED, notice)

    def take_datagrams(self) -> list[tuple[bytes, Any]]:
        datagrams, self.datagrams = self.datagrams, []
        self.datagrams_out += len(datagrams)
        for datagram, _ in datagrams:
            self.bytes_out += len(datagram) + _IP_AND_UDP_BYTES
        return datagrams

    def release(self, peer: RemoteClient, now: float) -> None:
        """Pass on what has been held for long enough."""
        assert peer.hold is not None
        for datagram, address in peer.hold.incoming.release(now):
            self._deliver(peer, datagram, address, now)
        self.datagrams += peer.hold.outgoing.release(now)

    def poll(self, now: float) -> None:
        closed, self.has_backlog = [], False
        for peer in self.by_id.values():
            for datagram in peer.connection.poll_packets(now):
                if peer.hold is None:
                    self.datagrams.append((datagram, peer.address))
                else:
                    peer.hold.outgoing.add(datagram, peer.address, peer.hold.until(now))
            if peer.hold is not None:
                self.release(peer, math.inf if peer.connection.closed else now)
            self.has_backlog |= peer.connection.backlog > 0
            if peer.connection.closed:
                closed.append(peer.connection.id)
        for id in closed:
            peer = self.by_id.pop(id)
            if peer.session is not None and self._resets is not None:
                self._resets.remember(id, peer.connection.final_packet(now))
