"""What the acks say about a link: how much is queued on it, delivered by it, and lost.

Measurements are made in rounds. The least round trip of a round, over the least of all, is the
queue: jitter and a slow frame at the other end only ever add to single samples.
"""

_ROUND = 0.1
_LEAST_SAMPLES = 3
_OUTAGE = 0.5
"""A longer silence says nothing about the link's capacity, so its round is thrown away."""
_TOLERANCE = 0.04
"""The queueing delay, besides jitter, that does not yet suggest a full link. It allows for a
packet's own time on a slow link, and for the wait for a frame at the other end."""
_JITTER_SAMPLES = 48
_LOSS_PACKETS = 40
_NEVER = float("inf")


class LinkEstimator:
    """Estimates a link's base round trip, queueing delay, throughput and loss from acks."""

    def __init__(self, now: float, rtt: float) -> None:
        self.base = self.rtt = rtt
        """The round trip with no queue, and that of the last round."""
        self.sent_at = now
        """When the first packet that the last round measured was sent."""
        self.length = _ROUND
        self.delivered = self.latest_delivered = 0.0
        """Bytes a second, over the last three rounds and over the last one."""
        self.reading_delay = 0.0
        """How much longer than usual a packet may lie unread at the other end."""
        self._count = 0
        self._jitter = self._last_sample = self._last_step = 0.0
        self._bytes = [0.0, 0.0, 0.0]
        self._seconds = [0.0, 0.0, 0.0]
        self._heard_at = now
        self._settled = self._lost = 0
        self._begin_round(now)

    def _begin_round(self, now: float) -> None:
        self._began = now
        self._least = self._first_sent = _NEVER
        self._samples = self._acked = 0

    def queue(self) -> float:
        return self.rtt - self.base

    def tolerance(self) -> float:
        return _TOLERANCE + max(self.reading_delay, 4 * self._jitter)

    def acknowledged(self, size: int) -> None:
        self._acked += size

    def sample(self, rtt: float, sent_at: float) -> None:
        step = rtt - self._last_sample if self._count else 0.0
        # Only what goes up and comes down again, so that a queue is not taken for jitter.
        swing = min(abs(step), abs(self._last_step)) if step * self._last_step < 0 else 0.0
        self.base = min(self.base, rtt) if self._count else rtt
        self._count, self._last_sample, self._last_step = self._count + 1, rtt, step
        self._jitter += (swing - self._jitter) / min(self._count, _JITTER_SAMPLES)
        self._least, self._first_sent = min(self._least, rtt), min(self._first_sent, sent_at)
        self._samples += 1

    def end_round(self, now: float, interval: float) -> bool:
        """Call after each ack. `interval` is the time from one snapshot to the next."""
        silence, self._heard_at = now - self._heard_at, now
        if silence > _OUTAGE + interval:
            self._begin_round(now)
            self.forget_losses()
        # The more jitter, the more samples it takes for one of them to be near the least.
        length = max(_ROUND, 1.5 * interval, min(15 * self._jitter, _OUTAGE))
        if now - self._began < length or self._samples < _LEAST_SAMPLES:
            return False
        self.rtt, self.sent_at, self.length = self._least, self._first_sent, now - self._began
        self._bytes = [self._bytes[1], self._bytes[2], self._acked]
        self._seconds = [self._seconds[1], self._seconds[2], self.length]
        seconds = self._seconds[0] + self._seconds[1] + self._seconds[2]
        self.delivered = (self._bytes[0] + self._bytes[1] + self._bytes[2]) / seconds
        self.latest_delivered = self._acked / self.length
        self._begin_round(now)
        return True

    def settled(self, lost: bool) -> None:
        self._settled += 1
        self._lost += lost

    def loss(self) -> float:
        """The share of packets lost so far in this span."""
        return self._lost / max(self._settled, 1)

    def take_loss(self) -> float:
        """Ends the span and returns its loss, or -1 while it has too few packets to tell."""
        if self._settled < _LOSS_PACKETS:
            return -1.0
        share = self.loss()
        self.forget_losses()
        return share

    def forget_losses(self) -> None:
        self._settled = self._lost = 0
