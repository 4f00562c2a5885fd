"""What game code and a server know of `async def`. The event loop is in `net.game_tasks`."""

import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError

ASYNC_HOOKS = ("on_start", "on_join", "on_leave", "on_stop")
NOT_BETWEEN_PEERS = (
    "every peer must run the same code on the same tick, and what an await waits for would come "
    "to each at another time"
)

AnyCoroutine = Coroutine[Any, Any, Any]


class CutOff(Exception):
    """The outcome of a coroutine that was cancelled before it had finished."""


@dataclass(eq=False)
class Work:
    """One run of an `async def`, which the tasks that it creates are a part of."""

    name: str
    """What it is called in the log, such as "Shop.buy"."""
    on_end: Callable[[Any, Exception | None], None] | None = None
    """Is given its result or its error, once, in the same step in which it ends."""
    caller: Player | None = None
    joiner: Player | None = None
    """The player whose `on_join` this is, until that has ended."""
    around_step: Callable[[], AbstractContextManager[None]] = nullcontext
    """Is entered for each stretch of its code, from one `await` to the next."""
    tasks: "Tasks | None" = None
    """Those of its game, once it has been started."""
    is_cut_off: bool = False


class PendingHook(NamedTuple):
    """An `async def` hook that has been called, and what to do when it has ended."""

    coroutine: AnyCoroutine
    finish: Callable[[Exception | None], str | None]
    """Is given its error, if any. For `on_join`, it returns why the player is refused."""


class Tasks(Protocol):
    """Runs the coroutines of one game, each only inside that game's ticks."""

    @property
    def is_busy(self) -> bool: ...
    @property
    def has_handlers(self) -> bool:
        """Whether any work that has an `on_end` has yet to end."""

    def start(self, coroutine: AnyCoroutine, work: Work) -> Any:
        """Returns an `asyncio.Task`, which takes its first step at the next `resume`."""

    def pass_time(self, seconds: float) -> None:
        """Begin a tick, which wakes the sleepers whose game time has come."""

    def resume(self) -> None:
        """Run each coroutine that can go on, up to its next wait."""

    def sleep(self, seconds: float, work: Work) -> Awaitable[None]: ...
    def cut_off(self, work: Work, why: str) -> None:
        """End the work at once with `CutOff`, and cancel its tasks."""

    def running(self, *, asleep: bool = False) -> list[Work]:
        """The work that has tasks; or only that which has one in `tw.sleep`."""

    def close(self) -> None:
        """Let the tasks that have been cut off clean up without waiting for a tick."""


current_work: ContextVar[Work | None] = ContextVar("the game's running work", default=None)


def work_of(tasks: Tasks | None) -> Work | None:
    """The work that the calling code is a part of, if that is among these tasks."""
    work = current_work.get()
    return work if work and work.tasks is tasks else None


async def sleep(seconds: float) -> None:
    """Wait for so many seconds of game time, and at least until the next tick.

    Game time follows `time_scale`, so it stands still in a pause.
    """
    if not isinstance(seconds, int | float) or math.isnan(seconds):
        raise ValueError(f"tw.sleep takes a number of seconds, not {seconds!r}")
    if (work := current_work.get()) is None or work.tasks is None:
        raise UsageError(
            "tw.sleep is for a game's async hooks, server RPCs and tasks. Elsewhere, use "
            "asyncio.sleep"
        )
    await work.tasks.sleep(seconds, work)


def refuse_between_peers(async_names: list[str]) -> None:
    if async_names:
        raise UsageError(
            f"{async_names[0]} is async, which needs a server. Between peers {NOT_BETWEEN_PEERS}"
        )
