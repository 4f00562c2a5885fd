"""Recorded networks. Both kinds start again when they run out."""

from bisect import bisect_left, bisect_right
from pathlib import Path

from tickwire.testing.csv_tables import read_column, read_table

_CHANCE_BYTES = 1500


class DelayTrace:
    """Round trips measured by probes: a CSV file of `send_ms,rtt_ms`."""

    def __init__(self, path: Path) -> None:
        table = read_table(path, ("send_ms", "rtt_ms"))
        probes = sorted(zip(table["send_ms"], table["rtt_ms"], strict=True))
        if min(table["rtt_ms"]) < 0:
            raise ValueError(f"{path} has a negative rtt_ms, {min(table['rtt_ms']):g}")
        self._times = [(sent - probes[0][0]) / 1000 for sent, _ in probes]
        self._rtts = [rtt / 1000 for _, rtt in probes]
        self.duration = self._times[-1] * len(probes) / max(len(probes) - 1, 1) or 1.0

    def rtt(self, time: float) -> float:
        return self._rtts[bisect_right(self._times, time % self.duration) - 1]

    def delay(self, time: float) -> float:
        """The one-way delay of a packet that is sent at this time.

        Usually that is half the round trip. In a stall it is nearly all of it: the probe waited
        for the stall to end, and its reply came back at the speed that followed.
        """
        rtt = self.rtt(time)
        return max(rtt / 2, rtt - self.rtt(time + rtt) / 2)


class CapacityTrace:
    """A mahimahi file: each line is the millisecond of one chance to deliver 1,500 bytes."""

    def __init__(self, path: Path) -> None:
        self._times = sorted(time / 1000 for time in read_column(path, "a time"))
        if not self._times or self._times[0] < 0 or self._times[-1] < 0.001:
            raise ValueError(f"{path} needs times in milliseconds, one a line, the last at least 1")
        self.duration = self._times[-1]

    def departure(self, time: float, size: int, used: int) -> tuple[float, int]:
        """Returns when a packet leaves, and the new value of `used`.

        `used` is how many bytes of the trace's chances have been spent, or have passed unspent.
        """
        laps, within = divmod(time, self.duration)
        first = int(laps) * len(self._times) + bisect_left(self._times, within)
        used = max(used, first * _CHANCE_BYTES) + size
        laps, last = divmod((used - 1) // _CHANCE_BYTES, len(self._times))
        return laps * self.duration + self._times[last], used
