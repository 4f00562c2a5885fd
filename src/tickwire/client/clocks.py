"""A client's two clocks: one ahead of the server for inputs, one behind it for drawing.

Each is the local clock plus an offset. Every sample says what the offset *should have been* for one
input or snapshot to be on time, whatever it was then, so there is no feedback loop to ring. The
offset follows a high percentile of the recent samples, which prices in jitter, loss and the frame
rate alike, and leaves out the odd spike.

Both count from the server's start. When the server stalls it gives ticks up, and says how many
(`slipped`), so that the samples stay good.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import deque

from tickwire.game.history import TIME_STEPS, ViewTime
from tickwire.replication.snapshot_format import SnapshotHeader

_MEMORY = 3.0
_RECENT = 0.5
_CHANGE = 0.08
"""If all the samples of the last `_RECENT` seconds are this much lower, the link has changed."""
_STALL = 0.3
"""A longer hold-up is cheaper to sit out than to allow for. An offset rises no more in a second,
because a backlog that is draining looks like a slow link, and ticks once run cannot be taken back.
"""
_DRIFT = 0.04
"""Small errors are worked off by running this much fast or slow, which nobody notices."""
_FASTEST_FALL = 0.5
_JUMP_UP = 0.04
_JUMP_DOWN = 1.0

_INPUT_MARGIN = 0.01
_FIRST_GUESS_MARGIN = 0.04
_VIEW_MARGIN = 0.002
_MOST_SPARE = 0.08
_NOMINAL_FRAME = 1 / 60


class ClockOffset:
    """An offset in seconds. It rises at once, and falls slowly, since too high only costs delay."""

    def __init__(self, guess: float, margin: float, now: float, percentile: float = 0.97) -> None:
        self.margin = margin
        self._percentile = percentile
        self.value = guess + margin
        self._level = guess
        self._samples = deque([(now, guess), (now, guess)])
        self._ranked = [guess, guess]
        self._may_jump = _STALL

    def add(self, sample: float, now: float) -> None:
        # What is far above the newest sample came from a stall, which is over.
        if self._ranked[-1] > sample + _STALL:
            self._samples = deque(each for each in self._samples if each[1] <= sample + _STALL)
            del self._ranked[len(self._samples) :]
        samples, ranked = self._samples, self._ranked
        samples.append((now, sample))
        insort(ranked, sample)
        while len(samples) > 8 and samples[0][0] < now - _MEMORY:
            self._drop_oldest()
        if sample + _CHANGE < self._level:
            recent = [value for at, value in samples if at >= now - _RECENT]
            while len(samples) > len(recent) >= 4 and max(recent) + _CHANGE < self._level:
                self._drop_oldest()
        self._level = ranked[min(int(len(ranked) * self._percentile), len(ranked) - 2)]

    def _drop_oldest(self) -> None:
        del self._ranked[bisect_left(self._ranked, self._samples.popleft()[1])]

    def advance(self, elapsed: float) -> float:
        error = self._level + self.margin - self.value
        self._may_jump = min(self._may_jump + _STALL * elapsed, _STALL)
        if error > _JUMP_UP:
            jump = min(error, self._may_jump)
            self.value += jump
            self._may_jump -= jump
        elif error < -_JUMP_DOWN:
            self.value += error
        else:
            speed = min(max(_DRIFT, -2 * error - 0.1), _FASTEST_FALL)
            self.value += max(-speed * elapsed, min(speed * elapsed, error))
        return self.value


class InputClock:
    """Says which tick to give input for, so that it reaches the server just in time."""

    def __init__(self, dt: float, tick: int, rtt: float, now: float) -> None:
        self.time = float(tick)
        """In ticks. Tick n is due as soon as this has passed n - 1."""
        self._dt = dt
        self._lead = ClockOffset(tick * dt - now + rtt + _FIRST_GUESS_MARGIN, _INPUT_MARGIN, now)
        self._leads: dict[int, float] = {}
        self._frame = 0.0

    def advance(self, now: float, frame: float, slipped: int, loss: float) -> int:
        """The newest tick that is due."""
        # Runs of losses are too rare to show in the samples; the percentile covers nearly two.
        copies = copies_for(loss)
        self._lead.margin = _INPUT_MARGIN + min(max(copies - 1.85, 0), 2) * _NOMINAL_FRAME
        self._frame = frame
        self.time = (now + self._lead.advance(frame)) / self._dt - slipped
        return math.ceil(self.time - 1e-6)

    def note_input(self, tick: int) -> None:
        # Reckon as if it had waited one whole frame to be made. What it really waited depends on
        # the offset, so a sample that included it would feed back.
        waited = (self.time - tick + 1) * self._dt
        self._leads[tick] = self._lead.value - waited + self._frame
        while len(self._leads) * self._dt > 10:
            del self._leads[next(iter(self._leads))]

    def note_report(self, header: SnapshotHeader, now: float) -> None:
        if (lead := self._leads.get(header.report_tick)) is not None:
            self._lead.add(lead - header.report_slack / 8 * self._dt, now)

    def note_overtaken(self, tick: int, rtt: float, now: float) -> None:
        """A snapshot is ahead of this clock, so no input is being sent that could be reported."""
        behind = (tick - self.time) * self._dt
        if behind > _STALL:
            # No link explains that: the local clock has stood still, as it may in a laptop's sleep.
            # The server has run those ticks already, so nothing is lost by jumping past them.
            guess = self._lead.value + behind + min(rtt, _STALL) + _FIRST_GUESS_MARGIN
            self._lead, self._leads = ClockOffset(guess, _INPUT_MARGIN, now), {}
        else:
            self._lead.add(self._lead.value + behind + rtt, now)


class ViewClock:
    """Says which moment to draw, so that there is nearly always a snapshot on either side."""

    def __init__(self, dt: float, send_interval: float, tick: int, now: float) -> None:
        self.time = float(tick)
        self.starved = False
        self._dt = dt
        self._send_interval = send_interval
        self._lag = ClockOffset(now - tick * dt + 1.5 * send_interval, _VIEW_MARGIN, now)
        self._arrival = ClockOffset(now - tick * dt, 0.0, now, percentile=0.5)
        self._newest = tick
        self._slipped = 0

    def note_frame(self, now: float, frame: float, slipped: int, newest: int, loss: float) -> None:
        # As for inputs, leave time for runs of losses that the samples are too few to show.
        spare = min(max(copies_for(loss) * 0.75 - 1.5, 0), 2)
        self._lag.margin = _VIEW_MARGIN + min(spare * self._send_interval, _MOST_SPARE)
        if newest > self._newest and slipped == self._slipped:
            # The snapshot before had to last until this one was read.
            until = now - max(frame - _NOMINAL_FRAME, 0.0)
            self._lag.add(until - (self._newest + slipped) * self._dt, now)
            self._arrival.add(now - (newest + slipped) * self._dt, now)
        self._newest, self._slipped = newest, slipped
        self._lag.advance(frame)
        self._arrival.advance(frame)

    def skip_to(self, tick: int) -> None:
        """Draw this tick at once, and until its usual time has come."""
        self.time = max(self.time, tick)

    def moment(self, now: float, ticks: list[int], beyond: float, fixed: float | None) -> ViewTime:
        """Never runs backward, nor more than `beyond` seconds past the newest of these snapshots.

        `fixed` is a buffer to keep behind the usual time of arrival, in place of the adaptive one.
        """
        lag = self._lag.value if fixed is None else self._arrival.value + fixed
        wanted = (now - lag) / self._dt - self._slipped
        self.starved = wanted > ticks[-1]
        wanted = math.floor(min(wanted, ticks[-1] + beyond / self._dt) * TIME_STEPS + 1e-3)
        self.time = max(self.time, wanted / TIME_STEPS, ticks[0])
        return moment_among(ticks, self.time)


def moment_among(ticks: list[int], time: float) -> ViewTime:
    before = ticks[max(bisect_right(ticks, time) - 1, 0)]
    return ViewTime(time, before, ticks[min(bisect_left(ticks, time), len(ticks) - 1)])


def copies_for(loss: float) -> float:
    """How many copies of an input it takes for all to be lost only once in 10,000 times."""
    return math.log(1e-4) / math.log(min(loss, 0.5)) if loss else 0.0
