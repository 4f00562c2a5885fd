"""The order in which a room stops, and how long each stage waits for the game's async work.

The game's `async_stop_timeout` is shared out so that work which hangs in one stage cannot keep the
later ones from running:

1. For up to a third of it the game ticks on, until the hooks and calls that have begun are done.
2. Everyone leaves. At two thirds, `on_stop` is run even if some `on_leave` has yet to end.
3. When `on_stop` has ended, clients are sent the last snapshot.
4. The game's other tasks get the rest of the time. What still runs is then cut off, and logged.

A game that has no async work goes through all of them at once.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from tickwire.game.game import run_on_stop
from tickwire.game.logs import log
from tickwire.game.tasks import Work
from tickwire.server.authority import Authority
from tickwire.transport.closing import Disconnected

Steps = Iterator[None]
"""It yields whenever it must wait, and is to be continued when the game's tasks have had a turn."""


class Shutdown:
    """Stops one game. Its time is counted from when it is made."""

    def __init__(self, authority: Authority, clock: Callable[[], float]) -> None:
        self._authority, self._clock, self._began = authority, clock, clock()

    def _has_time(self, share: float) -> bool:
        return self._clock() - self._began < share * self._authority.game.async_stop_timeout

    def awaits_players(self) -> bool:
        """Whether the first stage goes on. The calls that a player made as they left count too."""
        authority = self._authority
        is_busy = bool(authority.tasks and authority.tasks.has_handlers)
        if authority.store.schema.async_names:
            is_busy |= any(s.connection.ending and s.has_calls() for s in authority.seats.sessions)
        return is_busy and self._has_time(1 / 3)

    def end_game(self, why: Disconnected, slipped: int, *, is_over: bool) -> Steps:
        """One more tick, in which nothing runs but `on_leave` and `on_stop`, so that clients see
        how it ended. Not even those run for a match that goes on elsewhere.
        """
        authority = self._authority
        authority.begin_last_tick(why, is_over=is_over)
        if is_over:
            yield from self.run_on_stop()
        authority.end_last_tick(slipped)
        if authority.tasks and authority.tasks.is_busy:
            yield from self.finish_tasks(is_over=is_over)
            authority.save()
        authority.close_files(why.reason)

    def run_on_stop(self) -> Steps:
        authority = self._authority
        while authority.tasks and authority.tasks.has_handlers and self._has_time(2 / 3):
            yield
        task = run_on_stop(authority.game)
        authority.resume_tasks()
        while task and not task.done() and self._has_time(1):
            yield

    def finish_tasks(self, *, is_over: bool = True) -> Steps:
        """In a match that goes on elsewhere, game time has ended here, so nothing may sleep."""
        tasks = self._authority.tasks
        while tasks and tasks.is_busy and self._has_time(1):
            if not is_over:
                cut_off(self._authority, "the match has moved", tasks.running(asleep=True))
            yield
        seconds = self._authority.game.async_stop_timeout
        cut_off_all(self._authority, f"it had not ended {seconds:g} s after the game began to stop")


def cut_off(authority: Authority, why: str, works: list[Work]) -> None:
    if works and authority.tasks:
        counts = Counter(work.name for work in works).items()
        names = ", ".join(name if n == 1 else f"{name} ({n} times)" for name, n in counts)
        log.warning("%s was cut off in %s: %s", names, authority.label, why)
        for work in works:
            authority.tasks.cut_off(work, why)


def cut_off_all(authority: Authority, why: str) -> None:
    if authority.tasks:
        cut_off(authority, why, authority.tasks.running())
        authority.tasks.close()
