"""How a room starts and ends. While it does either, only its game's async work may be running."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from tickwire.game.events import Refused
from tickwire.game.tasks import CutOff
from tickwire.server.room_context import RoomContext
from tickwire.server.shutdown import Shutdown, Steps, cut_off, cut_off_all
from tickwire.transport.closing import Cause, Disconnected

if TYPE_CHECKING:
    from tickwire.server.room import Room

_LINGER = 1.0
"""How long a server waits for its connections to close, once its rooms' async work is done."""


class Lifecycle:
    """Takes a room from starting to running, closing, ending and stopped."""

    def __init__(
        self, room: "Room", context: RoomContext, close_by_mode: Callable[[str], None] | None
    ) -> None:
        self._room, self._context, self._close_by_mode = room, context, close_by_mode
        self._authority, self._game = room.authority, room.game
        self.is_ending = self.has_failed = False
        self.linger_until = -math.inf
        """A mode sets this if closing must wait for longer than usual, as a handover does."""
        self.is_starting = room.authority.starting is not None
        """While true its async `on_start` is running, and it takes no clients."""
        self.start_error: Exception | None = None
        self._when_started: list[Callable[[], None]] = []
        self._opened_at = self._tasks_at = context.clock()
        """The second is when its tasks next have a turn, while it is starting or stopping."""
        self._close_reason: str | None = None
        """This is set while the room ticks on for its players' work, before it closes."""
        self._shutdown: Shutdown | None = None
        self._last_steps: Steps | None = None

    @property
    def wake_at(self) -> float:
        return self._tasks_at if self.is_starting or self._last_steps else math.inf

    def advance(self, now: float) -> None:
        """Call before the room's ticks. It gives the game's tasks their turns when those do not."""
        if self._close_reason is not None:
            self.close(self._close_reason)
        if now < self.wake_at - 1e-6:
            return
        self._tasks_at, self._authority.guard.now = now + self._authority.store.schema.dt, now
        self._authority.run_tasks()
        if self.is_starting:
            self._go_on_starting(now)
        else:
            self._take_last_step()

    # Starting

    def when_started(self, restore: Callable[[], None]) -> None:
        """Run this as soon as `on_start` has ended, which is now unless that is async."""
        if self.is_starting:
            self._when_started.append(restore)
        else:
            restore()

    def _go_on_starting(self, now: float) -> None:
        authority, limit = self._authority, self._game.async_join_timeout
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
            self._room.restart_clock(now)
            for restore in self._when_started:
                restore()
        except Exception as error:
            if not isinstance(error, Refused | CutOff):
                authority.guard.report(error, f"{type(self._game).__name__}.on_start")
            self.start_error = error
            self.fail()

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
        self._shutdown = self._shutdown or Shutdown(self._authority, self._context.clock)
        return self._shutdown

    def close(self, reason: str) -> None:
        """Go on calling `advance` until it `has_stopped`, and has no connections."""
        is_waiting = not self.is_ending and self.shutdown.awaits_players()
        self._close_reason = reason if is_waiting else None
        self._authority.seats.is_closing = is_waiting
        if is_waiting:
            self.linger_until = self._context.clock() + _LINGER
        elif self.is_starting:  # Its save has not been loaded, so nothing may be saved.
            self.drop_clients(Disconnected(Cause.CLOSED, reason))
        elif self._close_by_mode and not self.is_ending:
            self._close_by_mode(reason)
        else:
            self.end(Disconnected(Cause.CLOSED, reason))

    def end(self, why: Disconnected, *, is_over: bool = True) -> None:
        """Stop the game, and tell the clients. If it goes on elsewhere, nobody leaves it."""
        self.stop_with(self.shutdown.end_game(why, self._room.slipped, is_over=is_over))

    def stop_with(self, steps: Steps) -> None:
        """Run no more ticks, but only the game's tasks and these steps."""
        if not self.is_ending:
            self.is_ending, self._last_steps = True, steps
            self._tasks_at = self._context.clock() + self._authority.store.schema.dt
            self._take_last_step()

    def _take_last_step(self) -> None:
        steps, self._last_steps = self._last_steps, None
        if steps and next(steps, self) is None:
            self._last_steps = steps
            self.linger_until = max(self.linger_until, self._context.clock() + _LINGER)
        else:
            cut_off_all(self._authority, "the game has stopped")

    def drop_clients(self, why: Disconnected) -> None:
        """Stop the game, with no last tick and no more of its code."""
        self.is_ending, self.is_starting, self._last_steps = True, False, None
        cut_off_all(self._authority, why.reason or "the game has stopped")
        self.disconnect(why)

    def disconnect(self, why: Disconnected) -> None:
        self._authority.close_files(why.reason)
        for client in self._room.connections.by_id.values():
            client.connection.close(why.cause, why.reason)

    def fail(self) -> None:
        """Close at once, after an error in the engine."""
        self.has_failed = True
        self.drop_clients(Disconnected(Cause.CLOSED, "the room has failed"))
        self.give_up(self._context.clock())

    def give_up(self, now: float) -> None:
        """After closing: clients that have yet to get all that was queued are told only why."""
        for client in self._room.connections.by_id.values():
            if ending := client.connection.ending:
                client.connection.abort(ending.cause, ending.reason)
        self._room.connections.poll(now)
