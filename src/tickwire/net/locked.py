"""How clients and peers on real sockets take the game lock."""

import math
from collections.abc import Callable
from typing import Any

from tickwire.client.view import View
from tickwire.game.schema.inputs import Input
from tickwire.game.table import Table
from tickwire.net import clock
from tickwire.net.game_lock import UPDATE_TIMEOUT, game_lock


class _LockedView(View):
    """With `tuning.eager` off, a type is drawn outside `update`, and that may run game code."""

    def _draw(self, table: Table) -> None:
        if table.index not in self._stale:
            return
        if hasattr(table.shape.cls, "constrain") or table in self._reckoned:
            with game_lock:
                super()._draw(table)
        else:
            super()._draw(table)


class Locked:
    """A mixin for a client or a peer. It holds the lock in each method that runs game code."""

    _VIEW: type[View] = _LockedView
    _skip_frame: Callable[[Input | None, float], None]
    _last_frame_at, _has_skipped = -math.inf, False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        with game_lock:
            super().__init__(*arguments, **options)

    def update(self, controls: Input | None = None) -> None:
        """Call once a frame. None keeps the held values, with no presses.

        Never waits for the network. If game code on another thread keeps it waiting for 0.1 s, it
        skips the frame: there are no events, and the controls are kept for the next one. Raises
        `Disconnected`, each time, once connecting has failed or the connection has ended.
        """
        began = clock.now()
        if not game_lock.acquire(UPDATE_TIMEOUT):
            self._skip_frame(controls, began)
            self._has_skipped = True
            game_lock.reserve(self, self._last_frame_at)
            return
        try:
            if self._has_skipped:
                self._has_skipped = False
                game_lock.cancel_reservation(self)
                self._skip_frame(controls, began)  # Its presses must not merge with earlier ones.
                controls = None
            super().update(controls)  # type: ignore[misc]
        finally:
            game_lock.release()
            self._last_frame_at = clock.now()

    def close(self) -> None:
        """Leave. Waits up to a second for what is on its way to arrive."""
        game_lock.cancel_reservation(self)
        with game_lock:
            super().close()  # type: ignore[misc]
