"""What it takes for a client to outlive a hidden or frozen browser tab.

A hidden tab gets no frames, so the client updates itself when data arrives, with the controls let
go. A tab that is frozen altogether may have lost its seat by the time it wakes, and joins again.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import js
from pyodide.ffi import create_proxy

from tickwire.browser.missed_events import MissedEvents
from tickwire.client.core import ClientCore
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.transport.closing import Cause, Disconnected

_IDLE_FRAME = 0.1
_ABSENT = 1.0
"""A page that is on show is left alone for this long, since it may only be slow."""
_FROZEN = 2.0
_SEAT_MARGIN = 2.0
"""A seat that has less time left than this could be gone before a new stream has opened."""


class BrowserTab:
    """A `FrameDriver` that runs frames while the page draws none, and rejoins after a freeze."""

    def __init__(self, core: ClientCore) -> None:
        self.after_idling: Callable[[], None] = lambda: None
        self._core, self._missed = core, MissedEvents()
        self._has_yielded = False
        """Whether Python has ever returned to the browser, which it must for data to arrive."""
        self._stepped_at = time.time()  # The calendar goes on while the machine sleeps.
        self._drawn_at = self._rejoins_until = -math.inf
        self._seat_seconds = core.game.connection_timeout + core.game.grace_period
        self._listener = create_proxy(self.wake)
        self._timer = js.setInterval(self._listener, 1000 * _IDLE_FRAME)
        js.addEventListener("pagehide", self._listener)

    def update(self, controls: Input | None) -> None:
        self._drawn_at, view = time.time(), self._core.view
        try:
            self._step(controls)
        finally:
            view.events = self._missed.before(view.events)

    def idle(self) -> None:
        """Run a frame that is not drawn. Its events are given by the next `update`."""
        view = self._core.view
        shown = view.events
        with suppress(Disconnected):
            self._core.inputs.let_go()
            self._step(None)
        self._missed.add(view.events)
        view.events = shown
        self.after_idling()

    def close(self) -> None:
        self._core.close()
        js.clearInterval(self._timer)
        js.removeEventListener("pagehide", self._listener)

    def wake(self, event: Any = None) -> None:
        """The browser calls this when data arrives, on a timer, and when the page is left."""
        now, self._has_yielded = time.time(), True
        if self._core.error or (event is not None and not event.persisted):
            self.close()
        elif abs(now - self._stepped_at) >= _IDLE_FRAME and (
            js.document.hidden or abs(now - self._drawn_at) > _ABSENT
        ):
            self.idle()

    def _step(self, controls: Input | None) -> None:
        core, now = self._core, time.time()
        away, self._stepped_at = now - self._stepped_at, now
        if away > _FROZEN and core.error is None:
            self._rejoins_until = now + self._seat_seconds
        try:
            core.update(controls)
        except Disconnected as error:
            if error.cause is Cause.TIMEOUT and not self._has_yielded:
                raise UsageError(
                    "a page hears nothing while Python loops. Use each_frame, of "
                    "tickwire.browser.frames"
                ) from None
            if not (error.cause is Cause.TIMEOUT and core.role.me and now < self._rejoins_until):
                self._rejoins_until = -math.inf
                raise
            core.rejoin()
        else:
            if core.role.me and away > max(self._seat_seconds - _SEAT_MARGIN, _FROZEN):
                core.rejoin()
