"""For a page that is drawn from Python."""

import traceback
from collections.abc import Callable

import js
from pyodide.ffi import create_once_callable

from tickwire.browser.page import page
from tickwire.transport.closing import Disconnected

_LONGEST_FRAME = 0.25


def each_frame(frame: Callable[[float], object]) -> None:
    """Call `frame(seconds since the last)` whenever the browser draws. Returns at once.

    An exception ends that, and is shown on the page. If a password is needed, the page asks.
    """

    def ask(last: float | None) -> None:
        js.requestAnimationFrame(create_once_callable(lambda now: run(now / 1000, last)))

    def run(now: float, last: float | None) -> None:
        try:
            frame(0.0 if last is None else min(now - last, _LONGEST_FRAME))
        except Disconnected as error:
            page.show_error(error.reason, error.cause.value)
        except Exception:
            page.show_error(traceback.format_exc(), "")
        else:
            ask(now)

    ask(None)
