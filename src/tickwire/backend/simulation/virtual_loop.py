"""An asyncio loop whose callbacks are events of the simulator's network."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import Any

from tickwire.net.event_loop import log_loop_error, outside_any_loop
from tickwire.testing.network import SERVER, VirtualNetwork


class VirtualLoop(asyncio.BaseEventLoop):
    """It has no thread and no selector. Callbacks run in the order in which they fall due, and
    what would go to a thread runs at once.
    """

    def __init__(self, network: VirtualNetwork) -> None:
        super().__init__()
        self._network = network
        self._due: deque[asyncio.Handle] = deque()
        self._is_awake = False
        self.set_debug(False)
        self.set_exception_handler(lambda _, details: log_loop_error(details))

    def __del__(self, *_: Any) -> None:
        """It holds nothing that needs closing."""

    def time(self) -> float:
        return self._network.now

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        self._enqueue(handle := asyncio.Handle(callback, args, self, context))
        return handle

    call_soon_threadsafe = call_soon  # type: ignore[assignment]

    def call_at(  # type: ignore[override]
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        self._network.schedule(max(when, self.time()), SERVER, lambda: self._enqueue(handle))
        return handle

    def run_in_executor(  # type: ignore[override]
        self, executor: Any, function: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        future = self.create_future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def _enqueue(self, handle: asyncio.Handle) -> None:
        if not handle.cancelled():
            self._due.append(handle)
            if not self._is_awake:
                self._is_awake = True
                self._network.schedule(self.time(), SERVER, self._run_due)

    def _run_due(self) -> None:
        try:
            with outside_any_loop():
                asyncio._set_running_loop(self)
                while self._due:
                    if not (handle := self._due.popleft()).cancelled():
                        handle._run()
        finally:
            self._is_awake = False
