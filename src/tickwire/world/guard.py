"""Runs game code so that one exception costs one call, and not the match."""

import logging
import traceback
from collections.abc import Callable
from typing import Any

log = logging.getLogger("tickwire")

_QUIET_SECONDS = 5.0
"""A line that fails on every tick is logged this often, with a count."""


class Guard:
    def __init__(self, on_error: Callable[[Exception], None] | None = None) -> None:
        self.now = 0.0
        self._on_error = on_error
        self._logged: dict[object, tuple[float, int]] = {}

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """What the function returns, or None if it raises."""
        try:
            return function(*args)
        except Exception as error:
            self.report(error, getattr(function, "__qualname__", "game code"))
            return None

    def report(self, error: Exception, where: str = "game code") -> None:
        if self._on_error:
            self._on_error(error)
            return
        lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        site = (type(error), *lines)
        logged_at, skipped = self._logged.get(site, (-_QUIET_SECONDS, 0))
        if site in self._logged and self.now - logged_at < _QUIET_SECONDS:
            self._logged[site] = (logged_at, skipped + 1)
            return
        self._logged[site] = (self.now, 0)
        again = f" (and {skipped} more times since it was last logged)" if skipped else ""
        log.error("%s raised %s%s", where, type(error).__name__, again, exc_info=error)
