"""Keeps other threads from changing a world while its server runs."""

import weakref
from collections.abc import Callable

from tickwire.codec import intrinsics
from tickwire.game.schema.errors import UsageError

_owners: list[weakref.ref["ThreadOwner"]] = []


def is_game_thread() -> bool:
    """Whether the calling thread runs a server's games, which stand still while it waits."""
    here = intrinsics.thread_id()
    return any((owner := each()) and owner.thread == here for each in _owners.copy())


class ThreadOwner:
    """Knows which thread runs a server's games. Until one claims them, any thread may write."""

    def __init__(self, is_exempt: Callable[[], bool] = bool) -> None:
        """`is_exempt` says whether the calling thread has the lock that keeps the server still."""
        self.thread = 0
        self._is_exempt = is_exempt
        _owners.append(weakref.ref(self, _owners.remove))

    def claim(self) -> None:
        self.thread = intrinsics.thread_id()

    def release(self) -> None:
        self.thread = 0

    def is_foreign(self) -> bool:
        return self.thread != 0 and self.thread != intrinsics.thread_id()

    def check(self, label: str) -> None:
        """Raise an error if this thread may not touch what the label names."""
        if self.is_foreign() and not self._is_exempt():
            raise UsageError(
                f"{label} was touched from another thread than the game's. Have the thread return "
                "its result, and use that after the await; or call server.call(function)"
            )
