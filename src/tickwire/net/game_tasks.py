"""The tasks of one game: its async hooks and RPCs, and the tasks that those create."""

import asyncio
import contextlib
import contextvars
import heapq
import itertools
import sys
import types
from collections.abc import Callable, Generator
from pathlib import PurePath
from typing import Any

from tickwire.game.logs import log
from tickwire.game.role import Role
from tickwire.game.tasks import AnyCoroutine, CutOff, Work, current_work
from tickwire.net.event_loop import (
    Callbacks,
    EventLoop,
    SimulatedEventLoop,
    held_callbacks,
    log_loop_error,
)

_ROUNDING = 1e-9


class _GameTask(asyncio.Task[Any]):
    """A task that knows its work."""

    work: Work


class GameTasks:
    """The `Tasks` of one game, on the event loop of its process."""

    def __init__(self, loop: EventLoop, role: Role, game: Any, dt: float) -> None:
        self.role, self._loop, self._dt = role, loop, dt
        self._packages = {cls.__module__.partition(".")[0] for cls in type(game).__mro__}
        self._held: Callbacks = []
        self._tasks: dict[_GameTask, None] = {}
        self._handlers: set[Work] = set()
        self._time, self._order = 0.0, itertools.count()
        self._sleepers: list[tuple[float, int, asyncio.Future[None], Work]] = []
        """This is a heap, by the game time at which each is to wake."""
        loop.games.add(id(self._held))

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def has_handlers(self) -> bool:
        return bool(self._handlers)

    def start(self, coroutine: AnyCoroutine, work: Work) -> asyncio.Task[Any]:
        work.tasks, context = self, contextvars.copy_context()
        context.run(current_work.set, work)
        if work.on_end:
            self._handlers.add(work)
        task = self.add_task(self._run_work(coroutine, work), work, context)

        def finish(_: object) -> None:
            coroutine.close()  # A task that is cancelled early never starts it.
            if work.on_end and not work.caller:  # A call's own player is told.
                log.warning("%s did not finish: it, or what it awaited, was cancelled", work.name)
            self._end(work, None, CutOff("the work was cancelled"))
            if not task.cancelled():
                task.exception()  # It has been reported, so asyncio need not do so again.

        task.add_done_callback(finish, context=context)
        return task

    def add_task(
        self, coroutine: AnyCoroutine, work: Work, context: contextvars.Context, **options: Any
    ) -> asyncio.Task[Any]:
        """The context must be one that no other task has."""
        context.run(held_callbacks.set, self._held)
        task = _GameTask(self._run(coroutine, work), loop=self._loop, context=context, **options)
        task.work, self._tasks[task] = work, None

        def forget(task: _GameTask) -> None:
            coroutine.close()
            del self._tasks[task]

        task.add_done_callback(forget, context=context)
        return task

    def owns(self, coroutine: Any, creator: types.FrameType | None) -> bool:
        """Whether a new task is the game's, and not one that an installed library keeps.

        It is if the game's code either is its coroutine, or has asked for it from a game's task.
        """
        if id(self._held) not in self._loop.games:
            return False
        frame = getattr(coroutine, "cr_frame", None)
        is_neutral = frame is None or _package_of(frame) == "asyncio"
        if frame and not is_neutral and self._is_games(frame):
            return True
        if held_callbacks.get() is not self._held:
            return False
        while creator and _package_of(creator) == "asyncio":
            if creator.f_code is asyncio.Handle._run.__code__:  # Only asyncio has asked for it.
                return is_neutral
            creator = creator.f_back
        return creator is not None and self._is_games(creator)

    def _is_games(self, frame: types.FrameType) -> bool:
        folders = {*PurePath(frame.f_code.co_filename).parts}
        is_installed = {"site-packages", "dist-packages"} & folders
        return not is_installed or _package_of(frame) in self._packages

    async def _run_work(self, coroutine: AnyCoroutine, work: Work) -> Any:
        try:
            result = await coroutine
        except Exception as error:
            if self._end(work, None, error):
                return None
            self.role.guard.report(error, work.name)
            raise
        self._end(work, result, None)
        return result

    def _end(self, work: Work, result: Any, error: Exception | None) -> bool:
        """Returns whether anything was waiting to be told."""
        on_end, work.on_end, work.joiner = work.on_end, None, None
        self._handlers.discard(work)
        if on_end:
            on_end(result, error)
        return on_end is not None

    async def _run(self, coroutine: AnyCoroutine, work: Work) -> Any:
        """Some libraries inspect a task's coroutine, so it has to be a native one."""
        return await self._take_steps(coroutine, work)

    @types.coroutine
    def _take_steps(self, coroutine: AnyCoroutine, work: Work) -> Generator[Any, None, Any]:
        """As `await coroutine`, with each stretch of its code timed and charged to its work."""
        thrown: BaseException | None = None
        while True:
            before = self.role.timer.switch(work.name)
            try:
                with work.around_step():
                    awaited = coroutine.send(None) if thrown is None else coroutine.throw(thrown)
            except StopIteration as stop:
                return stop.value
            finally:
                thrown = None
                self.role.timer.switch(before)
            try:
                if asyncio.isfuture(awaited) and awaited.get_loop() is not self._loop:
                    yield from self._follow(awaited)
                else:
                    yield awaited
            except GeneratorExit:  # The collector may have closed the coroutine already.
                coroutine.close()
                raise
            except BaseException as error:
                thrown = error

    def _follow(self, future: asyncio.Future[Any]) -> asyncio.Future[None]:
        """Wait for a future of another loop, such as that of a program under `aio.serve`."""
        future._asyncio_future_blocking = False  # As a task does with each future that it is given.
        ours, their_loop = self._loop.create_future(), future.get_loop()

        def wake(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # Our loop has been closed.
                self._loop.call_soon_threadsafe(_wake, ours)

        their_loop.call_soon_threadsafe(future.add_done_callback, wake)
        ours.add_done_callback(lambda _: their_loop.call_soon_threadsafe(future.cancel))
        return ours

    def pass_time(self, seconds: float) -> None:
        self._time, sleepers = self._time + seconds, self._sleepers
        while sleepers and sleepers[0][0] <= self._time + _ROUNDING:
            _wake(heapq.heappop(sleepers)[2])
        if self._tasks:
            self._loop.begin_tick(self._dt)

    def resume(self) -> None:
        if self._tasks or self._held:
            self._loop.run_turn(self._held)

    def sleep(self, seconds: float, work: Work) -> asyncio.Future[None]:
        self.role.thread_owner.check("tw.sleep")
        if len(self._sleepers) > 2 * len(self._tasks):  # Most of them have been cancelled.
            self._sleepers = sorted(each for each in self._sleepers if not each[2].done())
        future, until = self._loop.create_future(), self._time + max(seconds, 0)
        heapq.heappush(self._sleepers, (until, next(self._order), future, work))
        return future

    def cut_off(self, work: Work, why: str) -> None:
        work.is_cut_off = True
        for task in self._tasks:
            if task.work is work:
                task.cancel()
        self._end(work, None, CutOff(why))

    def running(self, *, asleep: bool = False) -> list[Work]:
        sleeping = (work for _, _, future, work in self._sleepers if not future.done())
        works = sleeping if asleep else (task.work for task in self._tasks if not task.done())
        return [work for work in dict.fromkeys(works) if not work.is_cut_off]

    def close(self) -> None:
        self._loop.games.discard(id(self._held))
        self.resume()


def _package_of(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():  # It may have been cancelled.
        future.set_result(None)


def new_loop(clock: Callable[[], float], *, is_simulated: bool) -> EventLoop:
    loop = (SimulatedEventLoop if is_simulated else EventLoop)(clock)
    loop.set_task_factory(_new_task)  # type: ignore[arg-type]
    loop.set_exception_handler(_report_error)
    return loop


def _new_task(
    loop: EventLoop, coroutine: Any, context: contextvars.Context | None = None, **options: Any
) -> asyncio.Task[Any]:
    """A task that a game's code creates is a part of the same work."""
    context = contextvars.copy_context() if context is None else context.copy()
    work = context.get(current_work)
    if work and isinstance(work.tasks, GameTasks) and work.tasks.owns(coroutine, sys._getframe(1)):
        return work.tasks.add_task(coroutine, work, context, **options)
    context.run(held_callbacks.set, None)
    return asyncio.Task(coroutine, loop=loop, context=context, **options)


def _report_error(loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
    """Report an error that no code has awaited as its game reports any other."""
    task, error = details.get("future"), details.get("exception")
    if isinstance(task, _GameTask) and isinstance(error, Exception):
        assert isinstance(task.work.tasks, GameTasks)
        task.work.tasks.role.guard.report(error, f"a task of {task.work.name}")
    else:
        log_loop_error(details)
