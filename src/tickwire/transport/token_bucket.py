"""A token bucket, for rate limits."""


class TokenBucket:
    """A rate limit: holds up to `burst` tokens and regains `rate` a second. It may be overspent."""

    def __init__(self, rate: float, burst: float) -> None:
        self.rate = rate
        self.burst = burst
        self.slack = 0.0
        """Seconds' worth that it may save up on top of `burst`."""
        self._left = burst
        self._at = float("-inf")

    def most(self) -> float:
        return self.burst + self.slack * self.rate

    def left(self, now: float) -> float:
        if now > self._at:
            self._left = min(self._left + (now - self._at) * self.rate, self.most())
            self._at = now
        return self._left

    def spend(self, amount: float) -> None:
        self._left -= amount

    def take(self, now: float) -> bool:
        """Spend one, if there is one."""
        if self.left(now) < 1 - 1e-9:
            return False
        self._left -= 1
        return True
