"""The asyncio loop of a server's games. The server runs it by hand, a few steps in each tick.

All the rooms of a process share one loop, so that they can share a library's connections. The loop
keeps each game's callbacks back until that game's tick. Those of a library's own tasks, such as one
that reads a connection, run in any room's tick, and go on when the room that began them has closed.
"""

import asyncio
import concurrent.futures
import contextlib
import selectors
from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from tickwire.game.logs import log

_MOST_STEPS = 32
"""How often the loop may go round in one turn, so that a task which only yields cannot hang it."""
_IDLE_INTERVAL = 0.01
_THREAD_PATIENCE = 2.0
"""The real seconds for which a simulation's time stands still while a thread works."""

Callbacks = list[asyncio.Handle]
held_callbacks: ContextVar[Callbacks | None] = ContextVar("a game's callbacks", default=None)
"""In the context of a game's task, the list in which its callbacks wait for that game's turn."""


class EventLoop(asyncio.SelectorEventLoop):
    """An event loop on a server's clock, which never waits."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.selector = selectors.DefaultSelector()
        self.games: set[int] = set()
        """The id of each list of held callbacks whose game is still running."""
        self._clock, self._turn_at, self._has_ready = clock, clock(), False
        self._turn: Callbacks | None = None
        super().__init__(self.selector)

    def __del__(self, *_: Any) -> None:
        """A simulation need not be closed, so there is no warning for a loop that was not."""
        if not self.is_closed():
            self.close()

    def time(self) -> float:
        return self._clock()

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        held = None if context is None else context.get(held_callbacks)
        if held is not None and held is not self._turn and id(held) in self.games:
            held.append(handle := asyncio.Handle(callback, args, self, context))
            return handle
        self._has_ready = True
        return super().call_soon(callback, *args, context=context)

    def run_in_executor(  # type: ignore[override]
        self, executor: Any, function: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        if executor is None or isinstance(executor, concurrent.futures.ThreadPoolExecutor):
            function = partial(copy_context().run, function)  # As `asyncio.to_thread` does.
        try:
            return self._submit(executor, function, *args)
        except RuntimeError:
            if executor or self.is_closed():
                raise
        # Python stops its thread pools before it closes the servers that a program left open.
        (future := self.create_future()).set_result(function(*args))
        return future

    def _submit(self, executor: Any, function: Any, *args: Any) -> asyncio.Future[Any]:
        return super().run_in_executor(executor, function, *args)

    def begin_tick(self, seconds: float) -> None:
        """A game that has tasks is about to have its turn, in a tick of this length."""

    def run_idle(self) -> None:
        """Serve the libraries' tasks, if no game has had a turn lately."""
        if self._clock() - self._turn_at > _IDLE_INTERVAL:
            self.run_turn([])

    def run_turn(self, held: Callbacks) -> None:
        """Run a game's held callbacks, and all that can follow from them without waiting."""
        if self.is_running() or self.is_closed():
            return
        self._turn, self._turn_at = held, self._clock()
        self.release(held)
        try:
            with outside_any_loop():
                for step in range(_MOST_STEPS):
                    if step == _MOST_STEPS - 1:
                        self._turn = None  # What is left must wait for this game's next turn.
                    self._has_ready = False
                    self.stop()
                    self.run_forever()
                    if not self._has_ready:
                        break
        finally:
            self._turn = None

    def release(self, held: Callbacks) -> None:
        for handle in held:
            super().call_soon(_run_handle, handle)
        held.clear()

    def shut_down(self) -> None:
        """Cancel the tasks that libraries have left, and close."""
        for task in asyncio.all_tasks(self):
            task.cancel()
        self.run_turn([])
        self.close()


class SimulatedEventLoop(EventLoop):
    """An event loop in virtual time, in which a thread's work takes exactly one tick.

    Time passes no faster than it really does while a socket is open or a thread is overdue, so that
    a game can await a real service without its timeouts running out at once.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self._threads = concurrent.futures.ThreadPoolExecutor(thread_name_prefix="tickwire task")
        self._jobs: list[tuple[concurrent.futures.Future[Any], asyncio.Future[Any]]] = []
        self._overdue = 0
        """How many of the first jobs have been waited for in vain."""
        self._own_sockets = len(self.selector.get_map())

    def _submit(self, executor: Any, function: Any, *args: Any) -> asyncio.Future[Any]:
        self._jobs.append(
            ((executor or self._threads).submit(function, *args), self.create_future())
        )
        return self._jobs[-1][1]

    def begin_tick(self, seconds: float) -> None:
        if len(self.selector.get_map()) > self._own_sockets:
            self.selector.select(seconds)
        if not self._jobs:
            return
        is_new = len(self._jobs) > self._overdue
        awaited = [job for job, _ in self._jobs[self._overdue if is_new else 0 :]]
        concurrent.futures.wait(awaited, _THREAD_PATIENCE if is_new else seconds)
        jobs, self._jobs = self._jobs, []
        for job, future in jobs:
            if future.cancelled():
                continue
            if not job.done():
                self._jobs.append((job, future))
            elif error := job.exception():
                future.set_exception(error)
            else:
                future.set_result(job.result())
        self._overdue = len(self._jobs)

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        super().close()


def _run_handle(handle: asyncio.Handle) -> None:
    if not handle.cancelled():
        handle._run()


@contextlib.contextmanager
def outside_any_loop() -> Iterator[None]:
    """A server may itself be a task of another loop, as it is under `aio.serve`.

    These are the functions that asyncio documents for those who write an event loop or a task.
    """
    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if outer and task:
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer and task:
            asyncio._enter_task(outer, task)


def log_loop_error(details: dict[str, Any]) -> None:
    """A task that is still pending when it is freed belongs to a simulation that has ended."""
    if not details["message"].startswith("Task was destroyed"):
        log.error("%s", details["message"], exc_info=details.get("exception"))
