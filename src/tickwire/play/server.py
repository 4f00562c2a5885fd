"""The server: datagrams and the time go in, datagrams come out."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tickwire.play.authority import Authority
from tickwire.play.session import Session
from tickwire.play.time_delay import Hold, even_out
from tickwire.replication.messages import Topic, begin
from tickwire.schema.schema import FINGERPRINT_BYTES
from tickwire.transport import packets
from tickwire.transport.acks import ACK_DELAY
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection
from tickwire.transport.handshake import Arrival, Entropy, Listener
from tickwire.world.game import Game, schema_of
from tickwire.world.guard import Guard

G = TypeVar("G", bound=Game)
log = logging.getLogger("tickwire")

MAX_CATCH_UP = 0.25
"""After a stall the server runs this many seconds of ticks at once, and gives up the rest."""


@dataclass(slots=True)
class _Peer:
    connection: Connection
    address: Any
    session: Session | None
    """None while a refusal is being delivered."""
    hold: Hold | None
    """Only with `even_latency`."""


class ServerCore(Generic[G]):
    def __init__(
        self,
        game: type[G] | G,
        clock: Callable[[], float],
        entropy: Entropy,
        secret: bytes,
        password: str | None = None,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        self._schema = schema_of(game)
        self.game: G = game if isinstance(game, Game) else game()
        self._guard = Guard(on_error)
        self._peers: dict[int, _Peer] = {}
        self._listener = Listener(
            entropy, secret, password, self.game.connection_timeout, self._peers.__contains__
        )
        self.key = self._listener.key
        self._authority = Authority(self.game, entropy(32), self._guard)
        # Asked only now, because on_start may take a while to load a level.
        self._began = self._polled_at = clock()
        self._slipped = 0
        self._closing = False
        self._datagrams: list[tuple[bytes, Any]] = []

    @property
    def next_tick_at(self) -> float:
        # From a count, and not by adding up, so that errors do not grow.
        return self._began + (self._authority.tick + self._slipped + 1) / self._schema.tick_rate

    @property
    def wake_at(self) -> float:
        """When `advance` next has something to do."""
        holds = [hold.next_release for _, hold in self._holds()]
        return min([self._poll_at, *holds])

    @property
    def _poll_at(self) -> float:
        acks_due = self._polled_at + ACK_DELAY
        return acks_due if self._closing else min(self.next_tick_at, acks_due)

    @property
    def closed(self) -> bool:
        return self._closing and not self._peers

    def handle_datagram(self, datagram: bytes, address: Any, now: float) -> None:
        id = packets.connection_id(datagram)
        if id is None:
            if not self._closing:
                self._handle_handshake(datagram, address, now)
        elif (peer := self._peers.get(id)) and peer.hold:
            peer.hold.incoming.add((datagram, address), peer.hold.until(now))
            self._release(peer, peer.hold, now)
        elif peer:
            self._handle_packet(peer, datagram, address, now)

    def _handle_packet(self, peer: _Peer, datagram: bytes, address: Any, now: float) -> None:
        if received := peer.connection.handle_packet(datagram, now):
            if received.newest:
                peer.address = address
            if peer.session:
                peer.session.handle(received, min(self._time(now), self._authority.tick + 1))

    def advance(self, now: float) -> None:
        """Run the ticks that are due, and queue what there is to send."""
        self._guard.now = now
        for peer, hold in self._holds():
            self._release(peer, hold, now)
        due = 0 if self._closing else math.floor(self._time(now) + 1e-6) - self._authority.tick
        if due <= 0 and now < self._poll_at - 1e-9:
            return
        ticks = min(due, self._schema.ticks(MAX_CATCH_UP))
        self._slipped += due - ticks
        for _ in range(ticks):
            self._authority.run_tick(self._slipped)
            self._even_out()
        self._polled_at = now
        for id, peer in list(self._peers.items()):
            for datagram in peer.connection.poll_packets(now):
                if peer.hold:
                    peer.hold.outgoing.add(datagram, peer.hold.until(now))
                else:
                    self._datagrams.append((datagram, peer.address))
            if peer.hold:
                self._release(peer, peer.hold, math.inf if peer.connection.closed else now)
            if peer.connection.closed:
                del self._peers[id]

    def _holds(self) -> list[tuple[_Peer, Hold]]:
        peers = self._peers.values() if self.game.even_latency else ()
        return [(peer, peer.hold) for peer in peers if peer.hold]

    def _release(self, peer: _Peer, hold: Hold, now: float) -> None:
        for datagram, address in hold.incoming.release(now):
            self._handle_packet(peer, datagram, address, now)
        self._datagrams += [(each, peer.address) for each in hold.outgoing.release(now)]

    def _even_out(self) -> None:
        dt, players = self._schema.dt, []
        for peer, hold in self._holds():
            if peer.session and peer.session.player.inputs.used and not peer.connection.ending:
                peer.session.player.added_delay = hold.delay
                # From the last whole tick on screen, since that is what can be reacted to.
                whole = (self._authority.tick - int(peer.session.moment.time)) * dt
                players.append((hold, peer.connection.departures.rtt, whole))
        even_out(players, self.game.even_latency, dt)

    def poll_datagrams(self) -> list[tuple[bytes, Any]]:
        datagrams, self._datagrams = self._datagrams, []
        return datagrams

    def close(self, reason: str) -> None:
        """Stop the game and tell the clients. Go on calling `advance` until `closed`."""
        if not self._closing:
            self._closing = True
            self._authority.shut_down(reason, self._slipped)

    def _time(self, now: float) -> float:
        return (now - self._began) * self._schema.tick_rate - self._slipped

    def _handle_handshake(self, datagram: bytes, address: Any, now: float) -> None:
        result = self._listener.handle_packet(datagram, address, now)
        if isinstance(result, Arrival):
            session = self._admit(result)
            hold = Hold() if session and self.game.even_latency else None
            self._peers[result.connection.id] = _Peer(result.connection, address, session, hold)
            if result.connection.ending:
                log.info("refused %s: %s", address, result.connection.ending.reason)
        elif result:
            self._datagrams.append((result, address))

    def _admit(self, arrival: Arrival) -> Session | None:
        connection = arrival.connection
        if arrival.refusal:
            connection.close(Cause.PASSWORD, arrival.refusal)
        elif arrival.introduction[:FINGERPRINT_BYTES] != self._schema.fingerprint:
            writer = begin(Topic.DESCRIPTION)
            writer.raw(self._schema.encoded)
            connection.send(writer.finish(), Delivery.ORDERED)
            connection.close(Cause.VERSION, "the two ends have different versions of the game")
        elif session := self._authority.seats.admit(connection, arrival.key):
            return session
        else:
            connection.close(Cause.FULL, f"the server is full ({self.game.max_players} players)")
        return None
