"""Functions that a server runs between its ticks for other threads, and their futures."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from tickwire.game.schema.errors import UsageError
from tickwire.net.game_lock import game_lock

T = TypeVar("T")


class JobQueue:
    """Runs functions from other threads between a server's ticks.

    Every future that `submit` returns is completed, however the server's loop ends.
    """

    def __init__(self, lock: AbstractContextManager[None]) -> None:
        """Each job runs under `lock`."""
        self._lock = lock
        self.thread: threading.Thread | None = None
        """The thread that runs the server's loop."""
        self.updating = False
        """Whether that thread is inside the server's `update`."""
        self._queue: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._refusal: str | None = None

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Raises `UsageError` if the loop has ended."""
        future: Future[T] = _JobFuture(self)
        if (refusal := self._refusal) is None:
            self._queue.put((function, future))
            # The loop refuses jobs before it empties the queue for the last time. So either it
            # finds this job, or the refusal shows here.
            if (refusal := self._refusal) is None or not future.cancel():
                return future
        raise UsageError(refusal)

    def resume(self) -> None:
        """Take jobs, for the calling thread to run."""
        self.thread, self._refusal = threading.current_thread(), None

    def run(self) -> None:
        """Run the jobs that are waiting. Any that those submit wait for the next call."""
        for function, future in self._take():
            try:
                with self._lock:
                    result = function()
            except BaseException as error:
                future.set_exception(error)
                if not isinstance(error, Exception):
                    raise
            else:
                future.set_result(result)

    def close(self) -> None:
        """Refuse new jobs, and run those that are waiting."""
        self._refusal = "the server has been closed"
        self.run()

    def fail(self, cause: BaseException) -> None:
        """Refuse new jobs, and fail those that are waiting, because the loop raised `cause`."""
        self._refusal = self._refusal or f"the server was stopped by {cause!r}"
        for _, future in self._take():
            error = UsageError(self._refusal)
            error.__cause__ = cause
            future.set_exception(error)

    def _take(self) -> Iterator[tuple[Callable[[], Any], Future[Any]]]:
        for _ in range(self._queue.qsize()):
            try:
                function, future = self._queue.get_nowait()
            except queue.Empty:  # A job has closed the server, which ran the rest.
                return
            if future.set_running_or_notify_cancel():
                yield function, future


class _JobFuture(Future[T]):
    """A job's future. Waiting for it never keeps the server from running the job."""

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__()
        self._jobs = jobs

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done() and self._jobs.thread is threading.current_thread():
            if self._jobs.updating:
                raise UsageError(
                    "the server's own code cannot wait for a function that runs between its ticks"
                )
            self._jobs.run()
        if self.done():
            return super().exception()
        with game_lock.released():
            return super().exception(timeout)
