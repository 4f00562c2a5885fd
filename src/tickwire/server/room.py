"""The server: datagrams and the time go in, datagrams come out."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Any, BinaryIO, Generic, TypeVar

from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, count_humans, schema_of
from tickwire.replication.backpressure import MemoryLimits
from tickwire.server.admission import Admission
from tickwire.server.authority import Authority
from tickwire.server.ban_list import BanList
from tickwire.server.connection_table import ConnectionTable, RemoteClient
from tickwire.server.latency_equalizer import AddedDelay, even_out
from tickwire.server.overview import OperatorView, Overview
from tickwire.server.server_stats import Occupancy, ServerStats
from tickwire.transport.acks import ACK_DELAY
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.handshake import Entropy
from tickwire.transport.listener import IncomingClient, Listener
from tickwire.transport.ticket_signing import TicketVerifier

G = TypeVar("G", bound=Game)

MAX_CATCH_UP = 0.25
"""After a stall the server runs this many seconds of ticks at once, and gives up the rest."""
MOST_POSTPONED = 4096


class ServerCore(Generic[G]):
    def __init__(
        self,
        game: type[G] | G,
        clock: Callable[[], float],
        entropy: Entropy,
        secret: bytes,
        bans: BanList,
        password: str | None = None,
        on_error: Callable[[Exception], None] | None = None,
        record: BinaryIO | None = None,
    ) -> None:
        self._schema = schema_of(game)
        self.game: G = game if isinstance(game, Game) else game()
        self._guard = ErrorGuard(on_error)
        timeout = self.game.connection_timeout
        self._listener = Listener(entropy, secret, password, timeout, self.is_in_use)
        self._ban_list, cookies, resets = bans, self._listener.cookies, self._listener.resets
        self._peers = ConnectionTable(self._schema.tick_rate, cookies, resets, self._find_ban)
        self.key = self._listener.key
        self._authority = self._make_authority(entropy(32), bans, record)
        self._admission = Admission(
            self._schema, b"", self._authority.seats.admit, bans, self._guard
        )
        self.operator_view, self._stopwatch = OperatorView(self._authority), clock
        self.should_yield: Callable[[], bool] = lambda: False
        """Asked between the ticks of a catch-up. If true, the rest wait for the next `advance`."""
        self._slipped = 0
        self._closing = False
        self._postponed: list[tuple[bytes, Any]] = []
        """Datagrams for the listener that came while no game code could run."""
        self._begin(clock())  # only now, because on_start may take a while to load a level

    def _make_authority(self, seed: bytes, bans: BanList, record: BinaryIO | None) -> Authority:
        return Authority(self.game, seed, self._guard, bans, record)

    def _begin(self, now: float) -> None:
        self._polled_at = now
        self._began = self._peers.origin = now - self._authority.tick / self._schema.tick_rate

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
    def seated(self) -> set[Any]:
        """The addresses of those who have been let in."""
        return {peer.address for peer in self._peers.by_id.values() if peer.session}

    def share_limits(self, limits: MemoryLimits) -> None:
        """Count what this game holds against these limits, and no longer against any others."""
        self._authority.quotas.use(limits)

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes = b"") -> None:
        self._admission.verifier, self._listener.ping_secret = verifier, ping_secret

    @property
    def closed(self) -> bool:
        return self._closing and not self._peers.by_id

    @property
    def stats(self) -> ServerStats:
        """Safe on any thread: it walks only lists that are replaced, and never changed."""
        peers, listener, seats = self._peers, self._listener, self._authority.seats
        sessions = seats.sessions
        links = [session.connection for session in sessions if not session.away]
        absent = sum(bot.player.key is not None for bot in seats.bots)
        return ServerStats(
            ticks=self._authority.tick,
            ticks_given_up=self._slipped,
            players=len(links),
            dropped=len(sessions) - len(links) + absent,
            bots=len(seats.bots) - absent,
            bytes_in=peers.bytes_in,
            bytes_out=peers.bytes_out,
            datagrams_in=peers.datagrams_in,
            datagrams_out=peers.datagrams_out,
            junk=peers.junk + listener.junk,
            handshakes=listener.exchanges,
            handshakes_throttled=listener.throttled,
            rtt=fmean([link.sent_packets.rtt for link in links] or [0]),
            loss_in=fmean([link.received_packets.seen.loss() for link in links] or [0]),
            loss_out=fmean([link.sent_packets.acked.loss() for link in links] or [0]),
            refusals=dict(self._admission.refusals),
            violations=dict(seats.violations),
        )

    def occupancy(self) -> Occupancy:
        matches = {player.ticket.match for player in self.game.players if player.ticket}
        return Occupancy(count_humans(self.game), sorted(filter(None, matches)))

    def overview(self, room: str) -> Overview:
        return Overview({"": self.operator_view.summary()}, "", self.operator_view.details())

    def kick(self, handle: str, reason: str) -> None:
        self.operator_view.kick(handle, reason)

    def handle_datagrams(self, datagrams: list[tuple[bytes, Any]], now: float) -> None:
        """Each with the address that it came from."""
        postponed, self._postponed = self._postponed, []
        for datagram, address in postponed + self._peers.handle(datagrams, now):
            if not self._closing and (
                arrival := self._listener.handle_packet(datagram, address, now)
            ):
                self.admit(arrival)

    def keep_alive(self, datagrams: list[tuple[bytes, Any]], now: float) -> None:
        """In place of `handle_datagrams` and `advance`, while no game code may run.

        Connections take in what has come, and send their acks, resends and keep-alives. Handshakes
        wait, because admitting a player runs game code.
        """
        self._postponed += self._peers.handle(datagrams, now)
        del self._postponed[:-MOST_POSTPONED]
        self._peers.poll(now)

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
            began = self._stopwatch()
            self._authority.run_tick(self._slipped)
            self.operator_view.tick_seconds.append(self._stopwatch() - began)
            self._even_out()
            if self.should_yield():
                break
        if ticks > 0:
            self._after_ticks(now)
        self._polled_at = now
        self._peers.origin = self._began + self._slipped / self._schema.tick_rate
        self._peers.next_tick = self._authority.tick + 1
        self._peers.poll(now)
        if not self._closing:
            self._listener.poll(now)

    def _after_ticks(self, now: float) -> None:
        """For a subclass."""

    def is_in_use(self, id: int) -> bool:
        return id in self._peers.by_id

    def take_final_packet(self, id: int) -> bytes:
        """That of a connection which has ended, for the listener in front of a room to keep."""
        return self._listener.resets.closes.pop(id, b"")

    def _find_ban(self, key: bytes, host: str) -> str | None:
        """For a player who has moved or come back. One stays while the bans cannot be read."""
        try:
            return self._ban_list.notice(key, host)
        except (OSError, ValueError) as error:
            self._guard.report(error, "looking for a ban")
            return None

    def expel(self, key: bytes, host: str, notice: str) -> None:
        """Put out the player with this key at this address, who has been found to be banned."""
        self._peers.expel(key, host, notice)

    def _holds(self) -> list[tuple[RemoteClient, AddedDelay]]:
        peers = self._peers.by_id.values() if self.game.even_latency else ()
        return [(peer, peer.hold) for peer in peers if peer.hold]

    def _even_out(self) -> None:
        dt, players = self._schema.dt, []
        for peer, hold in self._holds():
            if peer.session and peer.session.player.inputs.used and peer.session.player.connected:
                peer.session.player.added_delay = hold.delay
                # From the last whole tick on screen, since that is what can be reacted to.
                whole = (self._authority.tick - int(peer.session.moment.time)) * dt
                players.append((hold, peer.connection.sent_packets.rtt, whole))
        even_out(players, self.game.even_latency, dt)

    def poll_datagrams(self) -> list[tuple[bytes, Any]]:
        self._peers.datagrams += self._listener.replies
        self._listener.replies.clear()
        return self._peers.take_datagrams()

    def close(self, reason: str) -> None:
        """Stop the game and tell the clients. Go on calling `advance` until `closed`."""
        if not self._closing:
            self._closing = True
            self._authority.shut_down(Disconnected(Cause.CLOSED, reason), self._slipped)

    def fail(self, reason: str, now: float) -> None:
        """Close with no more of the game's code."""
        self._closing = True
        for peer in self._peers.by_id.values():
            peer.connection.abort(Cause.CLOSED, reason)
        self._peers.poll(now)

    def give_up(self, now: float) -> None:
        """After `close`: those who have not yet had all that was queued are told only why."""
        for peer in self._peers.by_id.values():
            if ending := peer.connection.ending:
                peer.connection.abort(ending.cause, ending.reason)
        self._peers.poll(now)

    def _time(self, now: float) -> float:
        return (now - self._began) * self._schema.tick_rate - self._slipped

    def admit(self, arrival: IncomingClient) -> None:
        connection = arrival.connection
        connection.pad_to = self.game.pad_to
        session = self._admission.admit(arrival)
        hold = AddedDelay() if session and self.game.even_latency else None
        peer = RemoteClient(connection, arrival.address, session, hold, self.game.rpc_rate)
        self._peers.by_id[connection.id] = peer
