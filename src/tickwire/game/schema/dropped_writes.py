"""Predicted code's writes to other entities are dropped, so `while chest.items: chest.items.pop()`
would never end. This counts such writes within one call, and stops it with an explanation.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tickwire.game.schema.errors import UsageError

_MOST = 100_000
_count = ContextVar("dropped writes", default=0)
_drops_refusals = ContextVar("read-only fields drop writes", default=False)


@contextmanager
def refusals_dropped() -> Iterator[None]:
    """While a copy's `__post_init__` runs, a write to what is read-only is dropped too."""
    tokens = _drops_refusals.set(True), _count.set(0)
    try:
        yield
    finally:
        _drops_refusals.reset(tokens[0])
        _count.reset(tokens[1])


def refuse_write(what: str, error: Exception) -> None:
    """Raise the error, except under `refusals_dropped`. The caller then drops the write."""
    if not _drops_refusals.get():
        raise error
    note_dropped(what)


def start_counting() -> None:
    _count.set(0)


def note_dropped(what: str) -> None:
    _count.set(_count.get() + 1)
    if _count.get() > _MOST:
        start_counting()
        raise UsageError(
            f"predicted code keeps changing {what}, which is not predicted, so the changes are "
            "dropped and the loop cannot end. Put it under 'if self.world.is_authority:'"
        )
