"""Predicted code's writes to other entities are dropped, so `while chest.items: chest.items.pop()`
would never end. This counts such writes within one call, and stops it with an explanation.
"""

from contextvars import ContextVar

from tickwire.game.schema.errors import UsageError

_MOST = 100_000
_count = ContextVar("dropped writes", default=0)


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
