"""Congestion control: the rate at which a link can be used without filling it.

When a queue builds up, the rate falls to a little under what the link is delivering. Then it rises,
slowly at first and faster the longer all is well. Two signs can mislead, and both are tested by
whether sending less makes them go away:

- A longer route, or someone else's queue, looks like our own. If the delay stays level after a cut,
  it becomes the new base and the cut is undone.
- A radio link loses packets whether it is full or not. Only loss well above the usual counts, and
  loss that outlasts a cut becomes the usual.
"""

from tickwire.transport.gauge import Gauge
from tickwire.transport.packets import MAX_DATAGRAM

_LEAST_RATE = 8000.0
"""Bytes a second. A small game needs less, and so is never slowed by a false alarm."""
_CUT = 0.85
_CREEP = 0.15
"""The growth in a second just after a cut. It doubles about every half second."""
_MEMORY = 10.0
"""The seconds without a cut after which the link no longer counts as full."""
_LEVEL_ROUNDS = 4
_SURPRISING_LOSS, _SUSPECTED_LOSS = 0.2, 0.08
"""Above the usual, on a link that has not been full of late, and on one that has."""
_NEVER = float("inf")


class Congestion:
    def __init__(self, gauge: Gauge) -> None:
        self.rate = max(3 * MAX_DATAGRAM / max(gauge.base, 0.04), _LEAST_RATE)
        """Bytes a second."""
        self.full = False
        """Whether the link has been full of late. If not, `rate` is only what it has shown."""
        self.cut_at = -_NEVER
        self._gauge = gauge
        self._delayed_rounds = self._lossy_spans = 0
        self._usual_loss = 0.0
        self._before: tuple[float, float, bool, float] | None = None
        """While there is a queue: when we first cut for it, and the state until then."""
        self._level: list[float] = []

    def review(self, now: float) -> None:
        """At the end of each of the gauge's rounds."""
        gauge = self._gauge
        queue, tolerance = gauge.queue(), gauge.tolerance()
        if queue > tolerance:
            self._delayed_rounds += 1
            gauge.forget_losses()  # these may only be late
            if self.full or self._delayed_rounds > 1 or queue > 2 * tolerance:
                self._answer_delay(now)
            return
        self._delayed_rounds, self._before = 0, None
        if self._is_lossy(gauge.take_loss()):
            self._cut(now)
        elif not self._lossy_spans:
            self._grow(now)

    def _answer_delay(self, now: float) -> None:
        gauge = self._gauge
        if self._before is None:
            self._before, self._level = (now, self.rate, self.full, self.cut_at), []
        if gauge.sent_at >= self._before[0]:
            self._level = [*self._level[1 - _LEVEL_ROUNDS :], gauge.rtt]
        level = self._level
        if len(level) == _LEVEL_ROUNDS and max(level) - min(level) < 0.6 * gauge.tolerance():
            gauge.base = min(level)
            _, self.rate, self.full, self.cut_at = self._before
            self._delayed_rounds, self._before = 0, None
        else:
            self._cut(now)

    def _is_lossy(self, loss: float) -> bool:
        if loss < 0:
            return False
        high = loss > self._usual_loss + (_SUSPECTED_LOSS if self.full else _SURPRISING_LOSS)
        self._lossy_spans = self._lossy_spans + 1 if high else 0
        # One bad span may be a short outage. The second brings a cut, so a third has outlasted it.
        cuts = self._lossy_spans - (0 if self.full else 1)
        if not high or self._lossy_spans > 2:
            self._usual_loss += (loss - self._usual_loss) * (0.5 if high else 0.2)
        return high and cuts > 0

    def _cut(self, now: float) -> None:
        rate = _CUT * self._gauge.delivered
        self.rate = max(min(rate, self.rate) if self.full else rate, _LEAST_RATE)
        self.full, self.cut_at = True, now
        self._gauge.forget_losses()

    def _grow(self, now: float) -> None:
        gauge, calm = self._gauge, min(now - self.cut_at, _MEMORY)
        self.full = calm < _MEMORY
        growth = _CREEP * (1 + calm * calm) * (1 + calm * calm) * gauge.length
        shown = 2 * gauge.latest_delivered / (1 - min(self._usual_loss, 0.5))
        self.rate = max(self.rate, min(self.rate * (1 + min(growth, 1.0)), shown))
