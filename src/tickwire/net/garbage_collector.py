"""Moves the long passes of Python's garbage collector out of a server's ticks, and shortens them.

Left alone, Python walks every object in the process whenever enough new ones have survived, even if
as many have been freed. With a large world that takes several ticks. So while a server is open:

- The young generations are collected as usual, since that is quick.
- A *pass* over the older objects runs every few seconds, when there is time before the next tick.
  If many survive it, they are frozen with `gc.freeze`, so that later passes leave them out.
- A frozen object is still freed when its last reference goes, unless it is in a cycle. So a *full
  pass*, over everything, runs when the heap has grown by a set share. That bounds the garbage.

Any other full collection, such as a call of `gc.collect()`, first unfreezes everything. All is put
back when the last server closes. A program that has disabled the collector, or has frozen objects
itself, is left alone.
"""

import gc
import math
import sys
import threading
import time
from typing import Any

_PASS_SECONDS = 5.0
_MOST_SURVIVORS = 20_000
"""A pass over so many objects takes two or three milliseconds."""
_DUE_PROMOTIONS = 3
"""A pass is also due after so many collections of the middle generation, each of 7,000 objects."""
_MOST_PROMOTIONS = 12
"""After so many, as when a level has been loaded, the new objects are frozen with no pass."""
_ABANDONED_PROMOTIONS = 200
"""After so many, no server is being updated, and Python may run a full collection itself."""
_IDLE_GROWTH, _BUSY_GROWTH = 1.25, 2.0
"""The growth of the heap that brings a full pass, with no client connected and with some."""
_LEAST_BUSY_GROWTH = 500_000
"""In blocks of memory, which makes about 40 MB. Players who join can double a small heap."""
_FROZEN_BY_PYTHON = 5000
"""Some versions of Python freeze a few hundred objects of their own."""


class _Schedule:
    """The one schedule of the process, which all its servers share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.has_clients: dict[object, bool] = {}
        """For each server that is open."""
        self._old_threshold: int | None = None
        """Python's threshold for a full collection, for as long as ours is in its place."""
        self._is_collecting = False
        self._is_unfrozen = False
        """Whether a full collection has left the whole heap to the next pass."""
        self._passed_at, self._took = -math.inf, 0.0
        self._least_blocks = sys.maxsize
        """The smallest that the heap has been since the last full pass."""

    def begin(self) -> None:
        young, middle, old = gc.get_threshold()
        # An incremental collector has no third threshold, and some allocators count no blocks.
        is_usual = gc.isenabled() and young and old and (blocks := sys.getallocatedblocks())
        if is_usual and gc.get_freeze_count() < _FROZEN_BY_PYTHON:
            self._old_threshold, self._passed_at = old, time.monotonic()
            self._least_blocks = min(self._least_blocks, blocks)
            gc.set_threshold(young, middle, _ABANDONED_PROMOTIONS)
            gc.callbacks.append(self._on_collection)
            gc.freeze()

    def end(self) -> None:
        if self._old_threshold is not None:
            young, middle, old = gc.get_threshold()
            if old == _ABANDONED_PROMOTIONS:
                gc.set_threshold(young, middle, self._old_threshold)
            if self._on_collection in gc.callbacks:
                gc.callbacks.remove(self._on_collection)
            gc.unfreeze()
            self._old_threshold = None

    def _on_collection(self, phase: str, info: dict[str, Any]) -> None:
        if info["generation"] == 2 and not self._is_collecting:
            gc.unfreeze()
            self._is_unfrozen, self._least_blocks = True, sys.getallocatedblocks()

    def run(self, spare: float) -> float:
        """Run a pass if one is due. Returns the seconds that this took."""
        if self._old_threshold is None:
            return 0.0
        began = time.monotonic()
        due = max((began - self._passed_at) / _PASS_SECONDS, gc.get_count()[2] / _DUE_PROMOTIONS)
        # A server that never has time to spare must still collect its garbage.
        if due < (1 if spare > self._took else 2) or not gc.isenabled():
            return 0.0
        if not self.lock.acquire(blocking=False):
            return 0.0
        try:
            if self._old_threshold is not None:
                self._collect()
        finally:
            self.lock.release()
        self._passed_at = time.monotonic()
        return self._passed_at - began

    def _collect(self) -> None:
        blocks = sys.getallocatedblocks()
        least = self._least_blocks = min(self._least_blocks, blocks)
        if any(self.has_clients.values()):
            limit = max(least * _BUSY_GROWTH, least + _LEAST_BUSY_GROWTH)
        else:
            limit = least * _IDLE_GROWTH
        if blocks > limit:
            gc.collect()  # `_on_collection` makes this a full pass.
        if self._is_unfrozen or gc.get_count()[2] >= _MOST_PROMOTIONS:
            self._is_unfrozen = False
            gc.freeze()
        else:
            self._pass()

    def _pass(self) -> None:
        began, self._is_collecting = time.monotonic(), True
        try:
            gc.collect()
        finally:
            self._is_collecting = False
        if len(gc.get_objects(2)) > _MOST_SURVIVORS:
            gc.freeze()
        self._took = time.monotonic() - began


_schedule = _Schedule()


class GarbageCollector:
    """One server's share in the schedule. Make it once the game has started, and `close` it."""

    def __init__(self) -> None:
        with _schedule.lock:
            if not _schedule.has_clients:
                _schedule.begin()
            _schedule.has_clients[self] = False

    def use_spare_time(self, seconds: float, *, has_clients: bool) -> float:
        """Call when nothing is due for so many seconds. Returns how many of them are left."""
        if _schedule.has_clients.get(self, has_clients) != has_clients:
            with _schedule.lock:
                _schedule.has_clients[self] = has_clients
        return max(seconds - _schedule.run(seconds), 0.0)

    def close(self) -> None:
        with _schedule.lock:
            if _schedule.has_clients.pop(self, None) is not None and not _schedule.has_clients:
                _schedule.end()
