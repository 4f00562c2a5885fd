"""Congestion control: the rate at which a link can be used without filling it.

When a queue builds up, the rate falls to a little under what the link is delivering. Then it rises,
slowly up to that, and fast once it is past it. Two signs can mislead, and both are tested by
whether sending less makes them go away:

- A longer route, or someone else's queue, looks like our own. If the delay stays level after a cut,
  it becomes the new base and the cut is undone.
- A radio link loses packets whether it is full or not. Only loss well above the usual counts, and
  loss that outlasts a cut becomes the usual.
"""

from tickwire.transport.link_estimator import LinkEstimator
from tickwire.transport.packets import MAX_DATAGRAM

_MODEST_RATE, _LEAST_RATE = 8000.0, 1500.0
"""Bytes a second. A small game needs less than the first; only a lasting queue cuts below it."""
_CUT, _UNDO = 0.85, 1.2
_CREEP, _SURGE = 0.08, 4.0
"""The rate's growth a second: always, and in proportion to its excess over the last capacity."""
_MEMORY = 10.0
"""The seconds without a cut after which a link with room to spare no longer counts as full."""
_LEVEL_ROUNDS = 4
_SURPRISING_LOSS, _SUSPECTED_LOSS = 0.25, 0.1
"""How far above the usual a loss rate must be to count, if the link is not full and if it is."""
_NEVER = float("inf")


class CongestionController:
    """Sets a connection's sending rate from the queueing delay and the loss on its link."""

    def __init__(self, estimator: LinkEstimator) -> None:
        self.rate = max(3 * MAX_DATAGRAM / max(estimator.base, 0.04), _MODEST_RATE)
        """The allowed sending rate, in bytes a second."""
        self.full = False
        """Whether the link has been full of late. If not, `rate` is only what it has shown."""
        self.cut_at = -_NEVER
        self._estimator = estimator
        self._delayed_rounds = self._lossy_spans = self._spans = 0
        self.usual_loss = 0.0
        self.was_lossy = False
        """Whether the last cut was for loss."""
        self._capacity = self._first_capacity = 0.0
        """What the link delivered at the last cut, and at the first for this queue."""
        self._first_cut_at = _NEVER
        """When the rate was first cut in response to the current queue."""
        self._level: list[float] = []

    def review(self, now: float) -> None:
        """Adjust the rate. Call at the end of each of the estimator's rounds."""
        estimator = self._estimator
        queue, tolerance = estimator.queue(), estimator.tolerance()
        if queue > tolerance:
            self._delayed_rounds += 1
            estimator.forget_losses()  # these may only be late
            if self._delayed_rounds > 1 or queue > (1.3 if self.full else 2) * tolerance:
                self._answer_delay(now)
            return
        self._delayed_rounds, self._first_cut_at = 0, _NEVER
        if self._is_lossy(estimator.take_loss()):
            self._cut(now, estimator.delivered, _MODEST_RATE)
            self.was_lossy = True
        elif not (self._lossy_spans and estimator.loss() > self.usual_loss):
            self._grow(now)

    def _answer_delay(self, now: float) -> None:
        estimator = self._estimator
        if self._first_cut_at == _NEVER:
            self._first_cut_at, self._first_capacity, self._level = now, estimator.delivered, []
        if estimator.sent_at >= self._first_cut_at:
            self._level = [*self._level[1 - _LEVEL_ROUNDS :], estimator.rtt]
        level = self._level
        is_level = (
            len(level) == _LEVEL_ROUNDS and max(level) - min(level) < 0.6 * estimator.tolerance()
        )
        # A link that is really full goes on delivering all it can, and all that we may send.
        less = estimator.delivered < max(0.8 * self._first_capacity, 0.7 * self.rate)
        if is_level and (less or self.rate <= _LEAST_RATE):
            estimator.base = min(level)
            self._capacity = max(self._with_losses(self._first_capacity), _LEAST_RATE)
            self.rate = max(_UNDO * self._capacity, _MODEST_RATE)
            self._delayed_rounds, self._first_cut_at = 0, _NEVER
        else:
            floor = _LEAST_RATE if len(level) == _LEVEL_ROUNDS else _MODEST_RATE
            self._cut(now, self._with_losses(estimator.delivered), floor)

    def _is_lossy(self, loss: float) -> bool:
        if loss < 0:
            return False
        self._spans += 1
        margin = max(_SUSPECTED_LOSS if self.full else _SURPRISING_LOSS, 1.5 * self.usual_loss)
        high = loss > self.usual_loss + min(margin, 0.3)
        self._lossy_spans = self._lossy_spans + 1 if high else 0
        # One bad span may be chance. The second brings a cut, so a third has outlasted it.
        if self._lossy_spans > 2:
            self.usual_loss += (loss - self.usual_loss) / 2
        elif loss < self.usual_loss or not (high or self._may_be_ours()):
            self.usual_loss += (loss - self.usual_loss) / min(self._spans, 10)
        return self._lossy_spans > 1

    def _may_be_ours(self) -> bool:
        """Whether we are sending more than a full link last delivered."""
        return self.full and min(self.rate, self._estimator.delivered / 0.9) > self._capacity

    def _cut(self, now: float, capacity: float, floor: float) -> None:
        rate = max(_CUT * capacity, floor)
        self.rate = min(rate, self.rate) if self.full else rate
        self._capacity = max(min(capacity, self.rate / _CUT), _LEAST_RATE)
        self.full, self.cut_at, self.was_lossy = True, now, False
        self._estimator.forget_losses()

    def _with_losses(self, delivered: float) -> float:
        return delivered / (1 - min(self.usual_loss, 0.5))

    def _grow(self, now: float) -> None:
        estimator = self._estimator
        if now - self.cut_at > _MEMORY:
            self.was_lossy = False
            self.full = self.full and estimator.delivered > 0.55 * self.rate
        growth = 1.0
        if self.full:
            past = max(self.rate / self._capacity - 1.05, 0.0)
            clear = estimator.queue() < 0.7 * estimator.tolerance()
            growth = min((_CREEP + _SURGE * past * clear) * estimator.length, growth)
        # A link that drops its excess gives no other sign of it for a second or two.
        shown = 1.2 * estimator.delivered if self.was_lossy else 2 * estimator.latest_delivered
        self.rate = max(self.rate, min(self.rate * (1 + growth), self._with_losses(shown)))
