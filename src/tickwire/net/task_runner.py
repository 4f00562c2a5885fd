"""Gives a server's games their event loop, once one of them needs it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tickwire.game.game import schema_of
from tickwire.game.role import Role
from tickwire.game.tasks import Tasks

if TYPE_CHECKING:
    from tickwire.net.event_loop import EventLoop


class LazyTaskRunner:
    """A `TaskRunner`. Importing asyncio is slow, so that waits for the first coroutine."""

    def __init__(self, clock: Callable[[], float], *, is_simulated: bool = False) -> None:
        self._clock, self._is_simulated = clock, is_simulated
        self._loop: EventLoop | None = None

    def new_tasks(self, role: Role, game: Any) -> Tasks:
        from tickwire.net.game_tasks import GameTasks, new_loop

        self._loop = self._loop or new_loop(self._clock, is_simulated=self._is_simulated)
        return GameTasks(self._loop, role, game, schema_of(game).dt)

    def run_idle(self) -> None:
        if self._loop:
            self._loop.run_idle()

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop:
            loop.shut_down()
