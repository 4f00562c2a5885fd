"""One running game: its connections, its clock and its `Authority`.

A room does no I/O and no handshakes. An `Endpoint` gives it the clients that it has admitted, their
datagrams and the time.
"""

import math
from dataclasses import replace
from statistics import fmean
from typing import Any, BinaryIO, NamedTuple, Protocol

from tickwire.game.game import Game, schema_of
from tickwire.game.room_listing import RoomListing
from tickwire.game.step_timer import Step
from tickwire.replication.backpressure import MemoryLimits
from tickwire.server.authority import Authority
from tickwire.server.bots import HeldSeat
from tickwire.server.connection_table import ConnectionTable, RemoteClient
from tickwire.server.latency_equalizer import AddedDelay, even_out
from tickwire.server.lifecycle import Lifecycle
from tickwire.server.overview import OperatorView
from tickwire.server.room_context import RoomContext
from tickwire.server.saving.autosave import SaveStorage
from tickwire.server.server_stats import ServerStats
from tickwire.server.session import Session
from tickwire.server.tick_profile import TickProfile
from tickwire.transport.acks import ACK_DELAY
from tickwire.transport.listener import IncomingClient

MAX_CATCH_UP = 0.25
"""After a stall a room runs this many seconds of ticks at once, and gives up the rest."""
_HELD_INTERVAL = 0.02
"""How often a mode that is holding its room's ticks back is asked again."""


class TickTime(NamedTuple):
    """How long one tick and its sending took, and how late it began, in seconds."""

    took: float
    late: float


class RoomMode(Protocol):
    """What host migration, or being a zone of a world, adds to a room."""

    def admitted(self, client: IncomingClient, session: Session) -> None: ...
    def before_ticks(self, now: float) -> bool:
        """Returns whether the room may run its ticks and send."""

    def after_ticks(self, now: float) -> None: ...
    def close(self, reason: str) -> None:
        """Call its lifecycle's `end`, now or when the match has been handed over."""


class Room:
    """Runs one game's ticks when they are due, and serves the connections of its players."""

    def __init__(
        self, authority: Authority, context: RoomContext, mode: RoomMode | None = None
    ) -> None:
        self.authority, self.game = authority, authority.game
        self.operator_view = OperatorView(authority, self.tick_steps)
        self._schema = schema_of(self.game)
        self.connections = ConnectionTable(self.game, context.cookies, self._find_ban)
        self.slipped = 0
        """How many ticks have been given up after stalls."""
        self._context, self._mode = context, mode
        self._polled_at, self._held_until = context.clock(), -math.inf
        self.restart_clock(self._polled_at)  # This is after `on_start`, which may have been slow.
        self.lifecycle = Lifecycle(self, context, mode.close if mode else None)
        self._profile = TickProfile(self._schema.dt, context.slow_tick_throttle)

    # The clock

    def restart_clock(self, now: float) -> None:
        """Make the next tick due one tick from now."""
        self.set_origin(now - self.authority.tick / self._schema.tick_rate)

    def set_origin(self, origin: float) -> None:
        """Say when tick 0 was. Later ticks are counted from it, so that errors do not add up."""
        self.connections.origin = origin

    def ticks_due(self, now: float) -> int:
        ticks = (now - self.connections.origin) * self._schema.tick_rate
        return math.floor(ticks + 1e-6) - self.authority.tick

    @property
    def _next_tick_at(self) -> float:
        return self.connections.origin + (self.authority.tick + 1) / self._schema.tick_rate

    @property
    def wake_at(self) -> float:
        """When `advance` next has something to do."""
        if self.lifecycle.is_starting:
            return self.lifecycle.wake_at
        soonest = min(self._poll_at, self.lifecycle.wake_at)
        for _, delay in self._delayed():
            soonest = min(soonest, delay.next_release)
        return max(soonest, self._held_until)

    @property
    def _poll_at(self) -> float:
        acks_due = self._polled_at + ACK_DELAY
        if self.lifecycle.is_ending:
            return acks_due
        # An ack can wait a little longer for a tick that is near, but a transfer should not.
        patience = 0.0 if self.connections.has_backlog else 0.75 * ACK_DELAY
        return acks_due if acks_due + patience < self._next_tick_at else self._next_tick_at

    # Serving

    def admit(self, client: IncomingClient) -> None:
        """Raises `Disconnected` if the game has no seat for it."""
        client.connection.pad_to = self.game.pad_to
        session = self.authority.seats.admit(client)
        if (listing := self.authority.room) and client.ticket and client.ticket.match:
            listing.use_options(client.ticket.details)
        self.connections.add(client, session)
        if self._mode:
            self._mode.admitted(client, session)

    def use_limits(self, limits: MemoryLimits) -> None:
        self.authority.broadcast.backpressure.use(limits)

    def advance(self, now: float) -> list[TickTime]:
        """Run the ticks that are due, and queue what there is to send. Returns the ticks' times."""
        self.lifecycle.advance(now)
        if self.lifecycle.is_starting:
            return []
        if self._mode and not self._mode.before_ticks(now):
            self._held_until = now + _HELD_INTERVAL
            return []
        self.authority.guard.now = now  # The dashboard shows a room as stale when this is old.
        for client, _ in self._delayed():
            self.connections.release(client, now)
        due = 0 if self.lifecycle.is_ending else self.ticks_due(now)
        if due <= 0 and now < self._poll_at - 1e-9:
            return []
        times, steps = self._run_ticks(due) if due > 0 else ([], [])
        began, self._polled_at = self._context.clock(), now
        if times and self._mode:
            self._mode.after_ticks(now)
        self.connections.next_tick = self.authority.tick + 1
        self.connections.poll(now)
        self._context.step_timer.end("sealing")
        sending = (self._context.clock() - began) / max(len(times), 1)
        times = [TickTime(took + sending, late) for took, late in times]
        for (took, _), seconds in zip(times, steps, strict=True):
            seconds["sealing"] = sending
            self._profile.add(seconds)
            if took > self._schema.dt:
                self._profile.log_overrun(seconds, f"a tick of {self.authority.label}", now)
        return times

    def _run_ticks(self, due: int) -> tuple[list[TickTime], list[dict[Step, float]]]:
        clock, timer, dt = self._context.clock, self._context.step_timer, self._schema.dt
        times, steps = [], []
        given_up = max(due - self._schema.ticks(MAX_CATCH_UP), 0)
        self.slipped += given_up
        self.connections.origin += given_up * dt
        for _ in range(due - given_up):
            timer.end("receiving")
            timer.take()  # What came before the tick is no part of it.
            began = clock()
            late = max(began - self._next_tick_at + given_up * dt, 0.0)
            self.authority.run_tick(self.slipped)
            times.append(TickTime(clock() - began, late))
            steps.append(timer.take())
            self.operator_view.tick_seconds.append(times[-1].took)
            self._even_out()
            if self._context.should_yield():
                break
        return times, steps

    def tick_steps(self) -> list[dict[str, Any]]:
        """Where its last few seconds of ticks have spent their time, slowest first."""
        return self._profile.slowest()

    def _find_ban(self, key: bytes, host: str) -> str | None:
        """For a player who has moved or come back. They may stay while the bans cannot be read."""
        try:
            return self._context.bans.notice(key, host)
        except (OSError, ValueError) as error:
            self.authority.guard.report(error, "looking for a ban")
            return None

    def _delayed(self) -> list[tuple[RemoteClient, AddedDelay]]:
        if not self.game.even_latency:
            return []
        return [(each, each.delay) for each in self.connections.by_id.values() if each.delay]

    def _even_out(self) -> None:
        if not self.game.even_latency:
            return
        dt, players = self._schema.dt, []
        for client, delay in self._delayed():
            session = client.session
            if session and session.player.inputs.used and session.player.connected:
                session.player.added_delay = delay.delay
                # This is from the last whole tick on screen, since that is what can be reacted to.
                lag = (self.authority.tick - int(session.outbox.view_time().time)) * dt
                players.append((delay, client.connection.sent_packets.rtt, lag))
        even_out(players, self.game.even_latency, dt)

    @property
    def stats(self) -> ServerStats:
        """Safe on any thread: it walks only lists that are replaced, and never changed."""
        seats = self.authority.seats
        sessions = seats.sessions
        links = [session.connection for session in sessions if not session.away]
        bots = [bot for bot in seats.bots if not isinstance(bot, HeldSeat)]
        absent = sum(bot.player.key is not None for bot in bots)
        return replace(
            traffic_of(self.connections),
            rooms=1,
            ticks=self.authority.tick,
            ticks_given_up=self.slipped,
            players=len(links),
            dropped=len(sessions) - len(links) + absent,
            bots=len(bots) - absent,
            rtt=fmean([link.sent_packets.rtt for link in links] or [0]),
            loss_in=fmean([link.received_packets.seen.loss() for link in links] or [0]),
            loss_out=fmean([link.sent_packets.acked.loss() for link in links] or [0]),
            violations=dict(seats.violations),
        )


def open_room(
    context: RoomContext,
    game: Game,
    record: BinaryIO | None = None,
    save: SaveStorage | None = None,
    listing: RoomListing | None = None,
) -> Room:
    """A plain match. This runs the game's `on_start`, unless that is async."""
    authority = Authority(game, context, record, save=save, listing=listing or RoomListing())
    authority.start()
    return Room(authority, context)


def traffic_of(table: ConnectionTable) -> ServerStats:
    return ServerStats(
        bytes_in=table.bytes_in,
        bytes_out=table.bytes_out,
        datagrams_in=table.datagrams_in,
        datagrams_out=table.datagrams_out,
        junk=table.junk,
    )
