"""The exceptions that a game's code raises under a tool, each with its place in that code."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import tickwire as tw
from tickwire.game.logs import log

_LIBRARY = Path(tw.__file__).parent


def place_of(error: BaseException) -> str:
    """The last line of the user's code that led to it, or an empty string."""
    places = traceback.extract_tb(error.__traceback__)
    own = [each for each in places if not Path(each.filename).is_relative_to(_LIBRARY)]
    return f"{Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""


def describe_error(error: BaseException) -> str:
    place = place_of(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ") + (f" ({place})" if place else "")


@dataclass
class RaisedError:
    words: str
    notes: list[str]
    """What the engine has added about the cure."""
    from_made_up_call: bool
    """Whether only an RPC with generated arguments raised it, which may be no fault."""


class ErrorCollector(logging.Handler):
    """Keeps the first exception from each place, out of those that the engine logs."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: dict[tuple[type, str], RaisedError] = {}
        self.has_made_up_calls = False
        """Set while the game may be in a state to which generated RPCs have brought it."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.add(record.exc_info[1])

    def add(self, error: BaseException) -> None:
        new = RaisedError(describe_error(error), getattr(error, "__notes__", []), True)
        first = self.errors.setdefault((type(error), place_of(error)), new)
        first.from_made_up_call &= self.has_made_up_calls

    @contextmanager
    def installed(self) -> Iterator[None]:
        """The engine's log goes only here meanwhile, since each run would repeat it."""
        with mock.patch.multiple(log, handlers=[self], propagate=False):
            yield
