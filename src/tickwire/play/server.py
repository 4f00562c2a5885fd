"""The server: datagrams and the time go in, datagrams come out."""

import logging
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tickwire.play.authority import Authority
from tickwire.play.peers import Peer, Peers
from tickwire.play.session import Session
from tickwire.play.time_delay import Hold, even_out
from tickwire.replication.messages import Topic, begin
from tickwire.schema.schema import FINGERPRINT_BYTES
from tickwire.transport.acks import ACK_DELAY
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.handshake import Arrival, Entropy, Listener
from tickwire.world.game import Game, schema_of
from tickwire.world.guard import Guard

G = TypeVar("G", bound=Game)
log = logging.getLogger("tickwire")

MAX_CATCH_UP = 0.25
"""After a stall the server runs this many seconds of ticks at once, and gives up the rest."""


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
        self._peers = Peers(self._schema.tick_rate)
        self._listener = Listener(
            entropy, secret, password, self.game.connection_timeout, self._peers.by_id.__contains__
        )
        self.key = self._listener.key
        self._authority = Authority(self.game, entropy(32), self._guard)
        # Asked only now, because on_start may take a while to load a level.
        self._began = self._polled_at = self._peers.origin = clock()
        self._slipped = 0
        self._closing = False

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
        if self._closing:
            return acks_due
        # An ack can wait a little longer for a tick that is near, but a transfer should not.
        patience = 0.0 if self._peers.has_backlog else 0.75 * ACK_DELAY
        return acks_due if acks_due + patience < self.next_tick_at else self.next_tick_at

    @property
    def clients(self) -> int:
        return len(self._peers.by_id)

    @property
    def closed(self) -> bool:
        return self._closing and not self._peers.by_id

    def handle_datagrams(self, datagrams: list[tuple[bytes, Any]], now: float) -> None:
        """Each with the address that it came from."""
        for datagram, address in self._peers.handle(datagrams, now):
            if not self._closing:
                self._handle_handshake(datagram, address, now)

    def advance(self, now: float) -> None:
        """Run the ticks that are due, and queue what there is to send."""
        self._guard.now = now
        for peer, _ in self._holds():
            self._peers.release(peer, now)
        due = 0 if self._closing else math.floor(self._time(now) + 1e-6) - self._authority.tick
        if due <= 0 and now < self._poll_at - 1e-9:
            return
        ticks = min(due, self._schema.ticks(MAX_CATCH_UP))
        self._slipped += due - ticks
        for _ in range(ticks):
            self._authority.run_tick(self._slipped)
            self._even_out()
        self._polled_at = now
        self._peers.origin = self._began + self._slipped / self._schema.tick_rate
        self._peers.next_tick = self._authority.tick + 1
        self._peers.poll(now)

    def _holds(self) -> list[tuple[Peer, Hold]]:
        peers = self._peers.by_id.values() if self.game.even_latency else ()
        return [(peer, peer.hold) for peer in peers if peer.hold]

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
        datagrams, self._peers.datagrams = self._peers.datagrams, []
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
            self._peers.by_id[result.connection.id] = Peer(
                result.connection, address, session, hold
            )
            if result.connection.ending:
                log.info("refused %s: %s", address, result.connection.ending.reason)
        elif result:
            self._peers.datagrams.append((result, address))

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
