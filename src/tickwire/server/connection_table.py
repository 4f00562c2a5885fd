"""A server's connections: from a datagram to its session, and from each session to datagrams."""

import math
from collections.abc import Callable
from typing import Any

from tickwire.game.accessors import violations_of
from tickwire.game.game import schema_of
from tickwire.game.violations import Offence
from tickwire.server.latency_equalizer import AddedDelay
from tickwire.server.session import Session
from tickwire.server.working_set import WorkingSet
from tickwire.transport import packets
from tickwire.transport.closing import Cause
from tickwire.transport.connection import PacketContents
from tickwire.transport.cookies import Cookies
from tickwire.transport.datagram_sockets import Batches, Datagrams
from tickwire.transport.listener import IncomingClient
from tickwire.transport.packets import IP_AND_UDP_BYTES
from tickwire.transport.token_bucket import TokenBucket

_RATE, _BURST = 5000, 131_072
"""The limit on one client's packets and frames a second, besides those that its calls need."""
_BAN_CHECK_INTERVAL = 0.25
"""Looking for a ban may read a file, so one client cannot have it done more often than this."""
_NO_HOST = "::1"
"""Loopback cannot be banned, so with this address only a ban on the key is found."""
_FindBan = Callable[[bytes, str], str | None]


def by_owner(datagrams: Datagrams, owners: dict[int, Any]) -> dict[Any, Datagrams]:
    """Sort datagrams by the owners of their connection ids. The rest are under None."""
    batches: dict[Any, Datagrams] = {None: []}
    for each in datagrams:
        batches.setdefault(owners.get(packets.connection_id(each[0]) or 0), []).append(each)
    return batches


class RemoteClient:
    """One connection to a server, with the address that it is sent to and its limit on packets."""

    def __init__(self, client: IncomingClient, session: Session | None, game: Any) -> None:
        """`game` is a game or its class, and gives the settings for a client that has a seat."""
        self.connection = client.connection
        self.address = client.address
        """The latest address at which the client has shown that it can be reached."""
        rpc_rate = game.rpc_rate if session else 1
        self.token_bucket = TokenBucket(_RATE + 2 * rpc_rate, _BURST + 20 * rpc_rate)
        self.session = session
        """None for a client that has no seat, and is only being told why."""
        self.delay = AddedDelay() if session and game.even_latency else None
        """The delay that `even_latency` adds to this client, if the game asks for that."""
        self.moved_at = self.ban_checked_at = -math.inf
        """These are when bans were last checked for a new address, and for a dropped client."""
        self._working_set = WorkingSet()

    def prefetch(self) -> None:
        """Load what the connection will use for a packet from this client, or to it."""
        if self._working_set.is_stale():
            self._working_set.fill([self.token_bucket, *self.connection.parts()])
        self._working_set.prefetch()
        self.connection.prefetch()


class ConnectionTable:
    """Passes each datagram to its connection and session, and collects what they send."""

    def __init__(self, game: Any, cookies: Cookies, find_ban: _FindBan | None = None) -> None:
        """`find_ban` is asked about a player who moves to another address, or comes back."""
        self.by_id: dict[int, RemoteClient] = {}
        self.datagrams: Datagrams = []
        """The datagrams that are waiting to be sent."""
        self.ended: dict[int, bytes] = {}
        """The ids of the sessions' connections that have closed, each with its final packet."""
        self.origin = 0.0
        """When tick 0 would have been, if the ticks since then had come at their proper rate."""
        self.next_tick = 1
        self.has_backlog = False
        self.bytes_in = self.bytes_out = self.datagrams_in = self.datagrams_out = self.junk = 0
        self._game, self._tick_rate = game, schema_of(game).tick_rate
        self._cookies, self._find_ban = cookies, find_ban
        self._received = PacketContents()

    def add(self, client: IncomingClient, session: Session | None) -> None:
        self.by_id[client.connection.id] = RemoteClient(client, session, self._game)

    def handle(self, datagrams: Datagrams, now: float) -> Datagrams:
        """Returns the datagrams that are for none of these connections, such as handshakes."""
        others, clients = [], []
        for datagram, _ in datagrams:  # In a loop of their own, these lookups overlap in the CPU.
            clients.append(self.by_id.get(packets.connection_id(datagram) or 0))
        for index, (datagram, address) in enumerate(datagrams):
            client = clients[index]
            if client is None:
                others.append((datagram, address))
                continue
            client.prefetch()
            if client.session is not None:
                client.session.prefetch_inbox()
            self.count_received(datagram)
            if client.delay is None:
                self._deliver(client, datagram, address, now)
            elif client.connection.is_authentic(datagram):
                client.delay.incoming.add(datagram, address, client.delay.until(now))
                self.release(client, now)
            else:
                self.junk += 1
        return others

    def handle_batches(self, batches: Batches) -> Batches:
        """As `handle`, for each in turn."""
        others = []
        for datagrams, now in batches:
            if datagrams := self.handle(datagrams, now):
                others.append((datagrams, now))
        return others

    def count_received(self, datagram: bytes) -> None:
        self.datagrams_in += 1
        self.bytes_in += len(datagram) + IP_AND_UDP_BYTES

    def _deliver(self, client: RemoteClient, datagram: bytes, address: Any, now: float) -> None:
        if client.token_bucket.left(now) < 1:
            return
        received = client.connection.handle_packet(datagram, now, self._received)
        if received is None:
            self.junk += 1
            return
        client.token_bucket.spend(1 + received.frames)
        if client.token_bucket.left(now) < 1 and client.session is not None:
            violations, rate = violations_of(client.session.player), client.token_bucket.rate
            violations.note(Offence.RATE, "refused", "too many packets", limit=rate)
        if received.newest and address is not client.address and address != client.address:
            self._follow(client, received, address, now)
        if client.connection.dropped and now - client.ban_checked_at >= _BAN_CHECK_INTERVAL:
            client.ban_checked_at = now
            self._check_bans(client, address[0] if address == client.address else _NO_HOST)
        if client.session is not None:
            time = (now - self.origin) * self._tick_rate
            client.session.handle(received, min(time, self.next_tick))

    def _follow(
        self, client: RemoteClient, received: PacketContents, address: Any, now: float
    ) -> None:
        """Move a client to a new address, once it has answered a challenge that was sent there."""
        challenge = self._cookies.challenge(client.connection.id, received.cookie, address, now)
        if challenge:
            self.datagrams.append((challenge, address))
        elif now - client.moved_at >= _BAN_CHECK_INTERVAL:  # If not, it is challenged again.
            client.address, client.moved_at = address, now
            if client.session is not None:
                client.session.player.address = address[0]
            self._check_bans(client, address[0])

    def _check_bans(self, client: RemoteClient, host: str) -> None:
        """End the connection if its player's key or this host is banned."""
        if client.session is None or client.connection.ending is not None or self._find_ban is None:
            return
        if notice := self._find_ban(client.session.player.key or b"", host):
            client.connection.abort(Cause.BANNED, notice)

    def expel(self, key: bytes, host: str, notice: str) -> None:
        """Disconnect a banned player. A worker calls this when the server answers `find_ban`."""
        for client in self.by_id.values():
            is_there = host in (_NO_HOST, client.address[0])
            if is_there and client.session is not None and client.session.player.key == key:
                client.connection.abort(Cause.BANNED, notice)

    def take_datagrams(self) -> Datagrams:
        datagrams, self.datagrams = self.datagrams, []
        self.datagrams_out += len(datagrams)
        for datagram, _ in datagrams:
            self.bytes_out += len(datagram) + IP_AND_UDP_BYTES
        return datagrams

    def release(self, client: RemoteClient, now: float) -> None:
        """Pass on the datagrams that `even_latency` has delayed for long enough."""
        assert client.delay is not None
        for datagram, address in client.delay.incoming.release(now):
            self._deliver(client, datagram, address, now)
        self.datagrams += client.delay.outgoing.release(now)

    def poll(self, now: float) -> None:
        closed, self.has_backlog = [], False
        for client in self.by_id.values():
            client.prefetch()
            for datagram in client.connection.poll_packets(now):
                if client.delay is None:
                    self.datagrams.append((datagram, client.address))
                else:
                    client.delay.outgoing.add(datagram, client.address, client.delay.until(now))
            if client.delay is not None:
                self.release(client, math.inf if client.connection.closed else now)
            self.has_backlog |= client.connection.backlog > 0
            if client.connection.closed:
                closed.append(client.connection.id)
        for id in closed:
            client = self.by_id.pop(id)
            if client.session is not None:
                self.ended[id] = client.connection.final_packet(now)
