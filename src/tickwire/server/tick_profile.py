"""Where a room's ticks spend their time: for the dashboard, and for the log of slow ticks."""

from collections.abc import Mapping
from typing import Any

from tickwire.game.logs import LogThrottle, log
from tickwire.game.step_timer import STEPS, Step

_WINDOW_SECONDS = 3.0
_MOST_SHOWN, _MOST_LOGGED = 12, 3
_ENGINE_STEPS = {*STEPS, "saving", "sharing"}
_NAMES = {
    "game": "players, inputs and calls",
    "capture": "finding changes",
    "sealing": "encrypting",
}


def _name_of(step: Step) -> str:
    return _NAMES.get(step, step) if isinstance(step, str) else f"{step[0].__name__}.{step[1]}"


class _Window:
    """The total and the worst time of each step, over some ticks."""

    def __init__(self) -> None:
        self.ticks = 0
        self.steps: dict[Step, list[float]] = {}


class TickProfile:
    """Keeps the times of the steps of the last few seconds of ticks."""

    def __init__(self, dt: float, throttle: LogThrottle) -> None:
        """One `throttle` serves all the rooms of a process, so that the log's rate is bounded."""
        self._dt, self._throttle = dt, throttle
        self._earlier, self._latest = _Window(), _Window()

    def add(self, steps: Mapping[Step, float]) -> None:
        if self._latest.ticks * self._dt >= _WINDOW_SECONDS:
            self._earlier, self._latest = self._latest, _Window()
        self._latest.ticks += 1
        kept = self._latest.steps
        for step, took in steps.items():
            if (times := kept.get(step)) is None:
                kept[step] = [took, took]
            else:
                times[0] += took
                if took > times[1]:
                    times[1] = took

    def log_overrun(self, steps: Mapping[Step, float], what: str, now: float) -> None:
        if (again := self._throttle.suffix("overrun", now)) is None:
            return
        slowest = sorted(steps, key=steps.__getitem__, reverse=True)[:_MOST_LOGGED]
        parts = ", ".join(f"{_name_of(step)} {steps[step] * 1000:.1f} ms" for step in slowest)
        times = sum(steps.values()) * 1000, self._dt * 1000
        log.warning("%s took %.1f ms, and has %.1f: %s%s", what, *times, parts, again)

    def slowest(self) -> list[dict[str, Any]]:
        """The steps that take the most, each with its mean and worst seconds in a tick."""
        windows, rows = (self._earlier, self._latest), []
        for step in self._earlier.steps | self._latest.steps:
            totals, worsts = zip(*(each.steps.get(step, (0, 0)) for each in windows), strict=True)
            mean = sum(totals) / sum(each.ticks for each in windows)
            about = {"name": _name_of(step), "is_game": step not in _ENGINE_STEPS}
            rows.append(about | {"mean": mean, "worst": max(worsts)})
        return sorted(rows, key=lambda row: (row["mean"], row["worst"]), reverse=True)[:_MOST_SHOWN]
