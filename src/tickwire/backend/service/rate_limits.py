"""Limits how often each caller may call. Each instance of the backend counts by itself."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable

from tickwire.backend.service.problems import Problem
from tickwire.transport.token_bucket import TokenBucket

BURST_SECONDS = 10
"""A caller who has been idle may make this many seconds' worth of calls at once."""
MAX_CALLERS = 100_000
"""Past this many, the caller who has been idle longest is forgotten, and gets a new burst."""


class RateLimiter:
    """A token bucket for each caller who has called lately. Any thread may use it."""

    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        """`rate` is in calls a second. With 0 there is no limit."""
        if not 0 <= rate < math.inf:
            raise ValueError(f"a rate limit is a number of calls a second, or 0 for none: {rate}")
        self._rate, self._burst = rate, max(rate * BURST_SECONDS, 1)
        self._clock, self._last_reading, self._elapsed = clock, clock(), 0.0
        self._buckets: OrderedDict[str, TokenBucket] = OrderedDict()
        """The least recently used comes first."""
        self._lock = threading.Lock()

    def __len__(self) -> int:
        """The number of callers that it remembers."""
        return len(self._buckets)

    def spend(self, caller: str) -> None:
        """Count one call, or refuse it. A call that is refused does not count."""
        if not self._rate:
            return
        with self._lock:
            now = self._now()
            bucket = self._buckets.pop(caller, None) or TokenBucket(self._rate, self._burst)
            self._forget_idle(now)
            self._buckets[caller] = bucket
            if bucket.take(now):
                return
            wait = math.ceil((1 - bucket.left(now)) / self._rate)
        words = f"too many calls: the limit is {self._rate:g} a second"
        raise Problem(429, "rate_limited", words, {"Retry-After": str(wait)})

    def _now(self) -> float:
        """A time that never runs backwards, so that setting the clock back locks nobody out."""
        reading = self._clock()
        self._elapsed += max(reading - self._last_reading, 0)
        self._last_reading = reading
        return self._elapsed

    def _forget_idle(self, now: float) -> None:
        """A full bucket is the same as a new one, so it need not be kept."""
        while oldest := next(iter(self._buckets.values()), None):
            if oldest.left(now) < self._burst and len(self._buckets) < MAX_CALLERS:
                return
            self._buckets.popitem(last=False)
