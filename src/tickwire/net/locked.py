"""How clients and peers on real sockets take the game lock."""

import math
from collections.abc import Callable

from tickwire.game.schema.inputs import Input
from tickwire.net import clock
from tickwire.net.game_lock import UPDATE_TIMEOUT, game_lock


class LockedFrames:
    """A `FrameDriver` that holds the game lock round each frame, or skips the frame."""

    def __init__(
        self,
        update: Callable[[Input | None], None],
        skip_frame: Callable[[Input | None, float], None],
        close: Callable[[], None],
    ) -> None:
        self._update, self._skip_frame, self._close = update, skip_frame, close
        self._last_frame_at, self._has_skipped = -math.inf, False

    def update(self, controls: Input | None) -> None:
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
            self._update(controls)
        finally:
            game_lock.release()
            self._last_frame_at = clock.now()

    def close(self) -> None:
        game_lock.cancel_reservation(self)
        with game_lock:
            self._close()
