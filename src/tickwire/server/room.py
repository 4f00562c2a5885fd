"""One running game: its connections, its clock and its `Authority`.

A room does no I/O and no handshakes. An `Endpoint` gives it the clients that it has admitted, their
datagrams and the time.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any, BinaryIO, NamedTuple, Protocol

from tickwire.game.events import Refused
from tickwire.game.game import Game, schema_of
from tickwire.game.room_listing import RoomListing
from tickwire.game.step_timer import Step
from tickwire.game.tasks import CutOff
from tickwire.replication.backpressure import MemoryLimits
from tickwire.server.authority import Authority
from tickwire.server.bots import HeldSeat
from tickwire.server.connection_table import ConnectionTable, RemoteClient
from tickwire.server.latency_equalizer import AddedDelay, even_out
from tickwire.server.overview import OperatorView
from tickwire.server.room_context import RoomContext
from tickwire.server.saving.autosave import SaveStorage
from tickwire.server.server_stats import ServerStats
from tickwire.server.session import Session
from tickwire.server.shutdown import Shutdown, Steps, cut_off, cut_off_all
from tickwire.server.tick_profile import TickProfile
from tickwire.transport.acks import ACK_DELAY
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient

MAX_CATCH_UP = 0.25
"""After a stall a room runs this many seconds of ticks at once, and gives up the rest."""
_HELD_INTERVAL = 0.02
"""How often a mode that is holding its room's ticks back is asked again."""
_LINGER = 1.0
"""How long a server waits for its connections to close, once its rooms' async work is done."""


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
        """Call the room's `end`, now or when the match has been handed over."""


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
        self.is_ending = self.has_failed = False
        self.linger_until = -math.inf
        """A mode sets this if closing must wait for longer than usual, as a handover does."""
        self._context, self._mode = context, mode
        self._polled_at, self._held_until = context.clock(), -math.inf
        self.restart_clock(self._polled_at)  # This is after `on_start`, which may have been slow.
        self.is_starting = authority.starting is not None
        """While true its async `on_start` is running, and it takes no clients."""
        self.start_error: Exception | None = None
        self._when_started: list[Callable[[], None]] = []
        self._opened_at = self._tasks_at = self._polled_at
        """The second is when its tasks next have a turn, while it is starting or stopping."""
        self._close_reason: str | None = None
        """This is set while the room ticks on for its players' work, before it closes."""
        self._shutdown: Shutdown | None = None
        self._last_steps: Steps | None = None
        self._profile = TickProfile(self._schema.dt, context.slow_tick_throttle)

    # Starting

    def when_started(self, restore: Callable[[], None]) -> None:
        """Run this as soon as `on_start` has ended, which is now unless that is async."""
        if self.is_starting:
            self._when_started.append(restore)
        else:
            restore()

    def _go_on_starting(self, now: float) -> None:
        authority, limit = self.authority, self.game.async_join_timeout
        if authority.starting and now - self._opened_at >= limit:
            why = f"it had not ended after {limit:g} s. Start a long loop with start_task"
            cut_off(authority, why, [authority.starting])
        if authority.starting:
            return
        self.is_starting = False
        try:
            if authority.start_error:
                raise authority.start_error
            authority.load()
            self.restart_clock(now)
            for restore in self._when_started:
                restore()
        except Exception as error:
            if not isinstance(error, Refused | CutOff):
                authority.guard.report(error, f"{type(self.game).__name__}.on_start")
            self.start_error = error
            self.fail()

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
        if self.is_starting:
            return self._tasks_at
        soonest = min(self._poll_at, self._tasks_at) if self._last_steps else self._poll_at
        for _, delay in self._delayed():
            soonest = min(soonest, delay.next_release)
        return max(soonest, self._held_until)

    @property
    def _poll_at(self) -> float:
        acks_due = self._polled_at + ACK_DELAY
        if self.is_ending:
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
        if self._close_reason is not None:
            self.close(self._close_reason)
        if (self.is_starting or self._last_steps) and now >= self._tasks_at - 1e-6:
            self._run_only_tasks(now)
        if self.is_starting:
            return []
        if self._mode and not self._mode.before_ticks(now):
            self._held_until = now + _HELD_INTERVAL
            return []
        self.authority.guard.now = now  # The dashboard shows a room as stale when this is old.
        for client, _ in self._delayed():
            self.connections.release(client, now)
        due = 0 if self.is_ending else self.ticks_due(now)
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

    def _run_only_tasks(self, now: float) -> None:
        self._tasks_at, self.authority.guard.now = now + self._schema.dt, now
        self.authority.run_tasks()
        if self.is_starting:
            self._go_on_starting(now)
        else:
            self._take_last_step()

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

    # Ending

    @property
    def is_closing(self) -> bool:
        return self.is_ending or self._close_reason is not None

    @property
    def is_waiting_to_stop(self) -> bool:
        return self._close_reason is not None or self._last_steps is not None

    @property
    def has_stopped(self) -> bool:
        """Whether the game has ended, and so has its async work."""
        return self.is_ending and self._last_steps is None

    @property
    def shutdown(self) -> Shutdown:
        """Its time runs from when this is first read."""
        self._shutdown = self._shutdown or Shutdown(self.authority, self._context.clock)
        return self._shutdown

    def close(self, reason: str) -> None:
        """Go on calling `advance` until it `has_stopped`, and has no connections."""
        is_waiting = not self.is_ending and self.shutdown.awaits_players()
        self._close_reason = reason if is_waiting else None
        self.authority.seats.is_closing = is_waiting
        if is_waiting:
            self.linger_until = self._context.clock() + _LINGER
        elif self.is_starting:  # Its save has not been loaded, so nothing may be saved.
            self.drop_clients(Disconnected(Cause.CLOSED, reason))
        elif self._mode and not self.is_ending:
            self._mode.close(reason)
        else:
            self.end(Disconnected(Cause.CLOSED, reason))

    def end(self, why: Disconnected, *, is_over: bool = True) -> None:
        """Stop the game, and tell the clients. If it goes on elsewhere, nobody leaves it."""
        self.stop_with(self.shutdown.end_game(why, self.slipped, is_over=is_over))

    def stop_with(self, steps: Steps) -> None:
        """Run no more ticks, but only the game's tasks and these steps."""
        if not self.is_ending:
            self.is_ending, self._last_steps = True, steps
            self._tasks_at = self._context.clock() + self._schema.dt
            self._take_last_step()

    def _take_last_step(self) -> None:
        steps, self._last_steps = self._last_steps, None
        if steps and next(steps, self) is None:
            self._last_steps = steps
            self.linger_until = max(self.linger_until, self._context.clock() + _LINGER)
        else:
            cut_off_all(self.authority, "the game has stopped")

    def drop_clients(self, why: Disconnected) -> None:
        """Stop the game, with no last tick and no more of its code."""
        self.is_ending, self.is_starting, self._last_steps = True, False, None
        cut_off_all(self.authority, why.reason or "the game has stopped")
        self.disconnect(why)

    def disconnect(self, why: Disconnected) -> None:
        self.authority.close_files(why.reason)
        for client in self.connections.by_id.values():
            client.connection.close(why.cause, why.reason)

    def fail(self) -> None:
        """Close at once, after an error in the engine."""
        self.has_failed = True
        self.drop_clients(Disconnected(Cause.CLOSED, "the room has failed"))
        self.give_up(self._context.clock())

    def give_up(self, now: float) -> None:
        """After closing: clients that have yet to get all that was queued are told only why."""
        for client in self.connections.by_id.values():
            if ending := client.connection.ending:
                client.connection.abort(ending.cause, ending.reason)
        self.connections.poll(now)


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
