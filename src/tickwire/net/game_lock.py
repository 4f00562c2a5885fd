"""The lock that keeps game code from running on two threads of one process at once.

Games keep state in modules, such as one physics engine that every `control` uses in turn. So the
lock is held round a whole tick or a whole `update`, and not round each method. Whatever waits for
the network or for another thread does so inside `game_lock.released()`.

An `update` waits for the lock only briefly, because its caller may have a window to draw, or may
hold a lock of their own that the running game code needs.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tickwire.game.schema.inputs import Input

UPDATE_TIMEOUT = 0.1
"""The longest that an `update` waits for the lock."""
_POLL_INTERVAL = 0.01
_LONGEST_RESERVATION = 1.0


class _OwnedLock:
    """An `RLock` that can tell whether the calling thread holds it."""

    def __init__(self) -> None:
        self._condition = threading.Condition(lock := threading.RLock())
        self.acquire = lock.acquire

    def is_held(self) -> bool:
        """A count of our own could be left wrong by Ctrl-C, so this asks the lock itself."""
        try:
            self._condition.notify(0)  # It is documented to raise unless this thread has the lock.
        except RuntimeError:
            return False
        return True

    def acquire_by(self, deadline: float, meanwhile: Callable[[], None] | None) -> bool:
        while True:
            left = max(deadline - time.perf_counter(), 0)
            step = min(left, _POLL_INTERVAL if meanwhile else threading.TIMEOUT_MAX)
            if self.acquire(timeout=step):
                return True
            if meanwhile:
                meanwhile()
            if step == left:
                return False

    def release(self) -> bool:
        """Returns whether this thread held it."""
        try:
            self._condition.release()
        except RuntimeError:
            return False
        return True

    def release_fully(self) -> int:
        """Returns how many times this thread had taken it."""
        depth = 0
        while self.release():
            depth += 1
        return depth


class _Reservation(NamedTuple):
    """A client's claim to the lock for its next frame."""

    thread: int
    made_at: float
    last_frame_at: float


class GameLock(contextlib.ContextDecorator):
    """A fair, re-entrant lock around game code. Use it in a `with` statement, or as a decorator.

    A thread holds the turnstile while it waits for the lock. One that has just released the lock
    must pass the turnstile to get it again, so a tight loop cannot starve the thread that waits.
    A client that has stopped waiting makes a reservation, for which servers put off their ticks.
    """

    def __init__(self) -> None:
        self._lock, self._turnstile = _OwnedLock(), _OwnedLock()
        self._reservations: dict[int, _Reservation] = {}

    def acquire(
        self, timeout: float = math.inf, meanwhile: Callable[[], None] | None = None
    ) -> bool:
        """Returns whether it was taken. `meanwhile` is called every 10 ms of the wait."""
        if self._lock.is_held():
            return self._lock.acquire()
        deadline = time.perf_counter() + timeout
        try:
            try:
                is_next = self._turnstile.acquire_by(deadline, meanwhile)
                return is_next and self._lock.acquire_by(deadline, meanwhile)
            finally:
                self._turnstile.release()
        except BaseException:  # Ctrl-C may be raised just after the lock has been taken.
            self._lock.release_fully()
            raise

    def release(self) -> None:
        """This thread may not hold it, if Ctrl-C came while `released` was taking it back."""
        self._lock.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        """Let other threads have the lock during the block, however often this one has taken it."""
        # A signal handler may have interrupted this thread while it held the turnstile.
        turns, depth = self._turnstile.release_fully(), self._lock.release_fully()
        try:
            yield
        finally:
            for _ in range(turns):
                self._turnstile.acquire()
            for _ in range(depth):
                self.acquire()

    def is_held(self) -> bool:
        """Whether the calling thread has it."""
        return self._lock.is_held()

    def is_wanted(self) -> bool:
        """Whether another thread is waiting for the lock."""
        try:
            return not self._turnstile.acquire(blocking=False)
        finally:
            self._turnstile.release()

    def reserve(self, client: object, last_frame_at: float) -> None:
        """This client has skipped a frame, and this thread will be back to run its next one."""
        reservation = _Reservation(threading.get_ident(), time.perf_counter(), last_frame_at)
        self._reservations.setdefault(id(client), reservation)

    def cancel_reservation(self, client: object) -> None:
        self._reservations.pop(id(client), None)

    def is_reserved(self, ticked_at: float) -> bool:
        """Whether a server whose last ticks ended then should let a client go before its next.

        It waits for as long as the client had gone without a frame, which is long enough for a
        slow client to come back, and short enough that one which never does costs little.
        """
        waited = time.perf_counter() - ticked_at
        for key, each in self._reservations.copy().items():
            if each.made_at <= ticked_at and each.thread != threading.get_ident():
                if waited < min(ticked_at - each.last_frame_at, _LONGEST_RESERVATION):
                    return True
                self._reservations.pop(key, None)
        return False

    def _after_fork(self) -> None:
        """The child has only the thread that forked, so what the others held is free."""
        self._turnstile, self._reservations = _OwnedLock(), {}
        if not self._lock.is_held():
            self._lock = _OwnedLock()


game_lock = GameLock()
if hasattr(os, "register_at_fork"):  # Windows and browsers have no fork.
    os.register_at_fork(after_in_child=game_lock._after_fork)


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
        began = time.perf_counter()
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
            self._last_frame_at = time.perf_counter()

    def close(self) -> None:
        game_lock.cancel_reservation(self)
        with game_lock:
            self._close()
