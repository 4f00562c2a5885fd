"""All of a peer's links, over its one socket: it answers others, and dials them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.peer_setup import PeerSetup
from tickwire.p2p.turns import MAX_PLAYERS
from tickwire.server.admission import Admission
from tickwire.transport import packets
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import ID_BYTES, MOVED
from tickwire.transport.join_request import JoinIntent, JoinRequest
from tickwire.transport.listener import IncomingClient, Listener
from tickwire.transport.noise import NoiseSuite

MAX_LINKS = MAX_PLAYERS + 32


@dataclass
class PendingDial:
    """An outgoing handshake, which ends with a `link` or a `failure`."""

    handshake: ClientHandshake
    addresses: list[Any]
    link: PeerLink | None = None
    failure: Disconnected | None = None


class PeerEndpoint:
    """Accepts and dials a peer's links, and routes its socket's datagrams to them."""

    def __init__(self, game: type[Game], setup: PeerSetup, token: bytes, guard: ErrorGuard) -> None:
        schema, entropy, password = schema_of(game), setup.entropy, setup.password
        self.links: list[PeerLink] = []
        """Oldest first. One that has closed stays until the end of that frame."""
        self.bytes_up = self.bytes_down = 0
        self.token = token
        self._game, self._socket = game, setup.socket
        # This is longer than a player is waited for, so that a link remains on which to say so.
        timeout = 2 * game.connection_timeout
        suite = NoiseSuite(setup.secret)
        introduction = JoinRequest(schema.fingerprint, JoinIntent.PEER).encode()
        self._new_handshake = partial(
            ClientHandshake, entropy, suite, introduction, password, timeout=timeout
        )
        self._listener = Listener(entropy, setup.secret, password, timeout, self._is_in_use)
        self.key = self._listener.key
        self._admission = Admission(schema, self._seat, setup.bans, guard, is_peer=True)
        self._dials: list[PendingDial] = []
        self._detached: list[PeerLink] = []
        """Links that are no part of the match: to lost players, and those that are closing."""
        self._outgoing: Datagrams = []
        self._closing = False

    def link_to(self, token: bytes, key: bytes) -> PeerLink | None:
        """Two who rejoin at once may have dialled each other. Both then choose the same link."""
        found = [each for each in self.links if (each.token, each.key) == (token, key)]
        return min(found, key=lambda each: (not each.is_open, each.connection.id), default=None)

    def detach(self, link: PeerLink, eager_seconds: float) -> None:
        """Take a link out of `links`, and keep it alive: after `eager_seconds`, at a lower rate."""
        self.links = [each for each in self.links if each is not link]
        self._detached.append(link)
        link.eager_until = self._socket.now() + eager_seconds

    def start_again(self, token: bytes) -> None:
        """Close every link, and identify ourselves by this token from now on."""
        for link in self._all_links():
            link.connection.abort(link.close_cause, "the player is joining again")
        self._detached += self.links
        self.links, self._dials, self.token = [], [], token

    def _all_links(self) -> list[PeerLink]:
        return self.links + self._detached

    def dial(self, addresses: list[Any], key: bytes | None) -> PendingDial:
        self._dials.append(PendingDial(self._new_handshake(key), addresses))
        return self._dials[-1]

    def dial_player(self, key: bytes, address: Any) -> PendingDial:
        return self.dial([self._socket.locate(key, address)], key)

    def _is_in_use(self, id: int) -> bool:
        return any(link.connection.id == id for link in self._all_links())

    def _seat(self, arrival: IncomingClient) -> bool:
        if len(self.links) >= MAX_LINKS:
            raise Disconnected(Cause.FULL, f"this peer has {MAX_LINKS} connections already")
        return True

    def receive(self, now: float) -> None:
        self.links = [link for link in self.links if not link.connection.closed]
        self._detached = [link for link in self._detached if not link.connection.closed]
        for link in self.links:
            link.fresh = False
        for datagram, address in self._socket.receive():
            self.bytes_down += len(datagram) + packets.IP_AND_UDP_BYTES
            if (id := packets.connection_id(datagram)) is not None:
                self._handle_sealed(id, datagram, address, now)
            elif datagram.startswith(MOVED):
                for link in self._all_links():
                    if datagram[1:-COOKIE_BYTES] == link.connection.id.to_bytes(ID_BYTES):
                        link.connection.echo(datagram[-COOKIE_BYTES:], now)
            elif not self._closing:
                self._handle_handshake(datagram, address, now)

    def _handle_sealed(self, id: int, datagram: bytes, address: Any, now: float) -> None:
        for pending in self._dials:
            connection = pending.handshake.connection
            if connection and connection.id == id and connection.is_authentic(datagram):
                key = pending.handshake.server_key
                pending.link = self._open(connection, pending.addresses[0], key, now)
        self._dials = [pending for pending in self._dials if pending.link is None]
        # Each of the others chooses its own ids, so two may be the same.
        for link in self._all_links():
            if link.connection.id != id or link.rate_limit.left(now) < 1:
                continue
            if received := link.connection.handle_packet(datagram, now):
                link.rate_limit.spend(1 + received.frames)
                if received.newest and address != link.address:
                    self._follow(link, received.cookie, address, now)
                link.handle(received, now)

    def _follow(self, link: PeerLink, cookie: bytes, address: Any, now: float) -> None:
        if challenge := self._listener.cookies.challenge(link.connection.id, cookie, address, now):
            self._outgoing.append((challenge, address))
        else:
            link.address = address

    def _handle_handshake(self, datagram: bytes, address: Any, now: float) -> None:
        if arrival := self._listener.handle_packet(datagram, address, now):
            if self._admission.admit(arrival):
                self._open(arrival.connection, address, arrival.key, now)
            else:
                self._detached.append(PeerLink(arrival.connection, address, arrival.key, now))
        for pending in self._dials:
            # Only the port is compared: a machine with several addresses may answer from another.
            if any(address[1] == each[1] for each in pending.addresses):
                answered = pending.handshake.answered
                try:
                    pending.handshake.handle_packet(datagram, now)
                except Disconnected as error:
                    pending.failure = error
                if pending.handshake.answered and not answered:
                    pending.addresses = [address]

    def _open(self, connection: Connection, address: Any, key: bytes, now: float) -> PeerLink:
        connection.pad_to, connection.grace = self._game.pad_to, self._game.grace_period
        self.links.append(link := PeerLink(connection, address, key, now))
        link.greeting = link.send(PeerMessage.GREETING, self.token)
        return link

    def transmit(self, now: float) -> None:
        self._listener.poll(now)
        datagrams, self._outgoing = self._outgoing + self._listener.replies, []
        self._listener.replies.clear()
        for pending in self._dials:
            try:
                asked = pending.handshake.poll_packets(now)
                datagrams += [(each, address) for each in asked for address in pending.addresses]
            except Disconnected as error:
                pending.failure = pending.failure or error
        self._dials = [pending for pending in self._dials if pending.failure is None]
        for link in self._all_links():
            datagrams += [(each, link.address) for each in link.poll_packets(now)]
        self.bytes_up += sum(len(datagram) + packets.IP_AND_UDP_BYTES for datagram, _ in datagrams)
        self._socket.send(datagrams)

    def close(self, reason: str) -> None:
        """Deliver what is queued, say goodbye, and close the socket."""
        self._closing, self._dials = True, []
        for link in self._all_links():
            link.connection.close(link.close_cause, reason)
        self._socket.close(self._finish)

    def _finish(self) -> bool:
        now = self._socket.now()
        self.receive(now)
        self.transmit(now)
        recent = [link for link in self._detached if link.is_heard(now)]
        return all(link.connection.closed for link in self.links + recent)
