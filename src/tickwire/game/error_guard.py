"""Runs game code so that one exception costs one call, and not the match."""

import traceback
from collections.abc import Callable
from typing import Any

from tickwire.game.backend_hints import add_hint
from tickwire.game.logs import LogThrottle, log
from tickwire.game.missing_locals import explain


class ErrorGuard:
    """Catches exceptions from game code, and logs them or passes them to `on_error`."""

    def __init__(self, on_error: Callable[[Exception], None] | None = None) -> None:
        self.now = 0.0
        self._on_error = on_error
        self._log_throttle = LogThrottle()

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """What the function returns, or None if it raises."""
        try:
            return function(*args)
        except Exception as error:
            self.report(error, getattr(function, "__qualname__", "game code"))
            return None

    def report(self, error: Exception, where: str = "game code") -> None:
        explain(error)
        add_hint(error)
        if self._on_error:
            self._on_error(error)
            return
        lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if (again := self._log_throttle.suffix((type(error), *lines), self.now)) is not None:
            log.error("%s raised %s%s", where, type(error).__name__, again, exc_info=error)
