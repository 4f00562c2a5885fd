"""States, and the arithmetic on them.

A *state* is the values of an entity's fields at one tick, as a tuple. Each position in the tuple is
a *lane*. Most fields take one lane; a rotation takes four. A lane holds an int, a float (a *real*
lane), or the encoded bytes of a field of variable size (a *blob*). In an *exact* state the real
lanes hold floats; in a *wire* state they hold whole numbers of the field's step. The other lanes
are the same in both.
"""

import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any

State = tuple[Any, ...]


class Lane:
    """A lane of whole numbers from `least` to `most`. `trends` says to try extrapolating them.

    A `blob` lane holds the encoding of a str, bytes, list or dict instead.
    """

    def __init__(self, least: int, most: int, *, trends: bool = False, blob: bool = False) -> None:
        self.least = least
        self.most = most
        self.trends = trends
        self.blob = blob
        self.real = False
        self.period = 0
        self.step = 0.0


class RealLane(Lane):
    """A lane that holds a float, which is sent in steps. An angle repeats every `turn`."""

    def __init__(self, step: float, low: float, high: float, turn: float = 0.0) -> None:
        self.low = low
        self.high = high
        self.turn = turn
        # Three steps of 0.1 are 3 / 10 == 0.3, but 3 * 0.1 is not.
        self._divides = math.isclose(1 / step, round(1 / step), rel_tol=1e-12)
        self._per_unit = float(round(1 / step)) if self._divides else 1 / step
        super().__init__(self.steps(low), self.steps(high), trends=True)
        self.step = step
        self.real = True
        self.period = round(turn / step)

    def steps(self, value: float) -> int:
        scaled = value * self._per_unit
        return int(scaled + 0.5) if scaled >= 0 else int(scaled - 0.5)

    def value(self, steps: int) -> float:
        return self.clamp(steps / self._per_unit if self._divides else steps * self.step)

    def clamp(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def towards(self, start: float, end: float) -> float:
        """`end - start`, the short way round for an angle."""
        if self.turn and abs(end - start) > self.turn / 2:
            return (end - start + self.turn / 2) % self.turn - self.turn / 2
        return end - start

    def between(self, start: float, end: float, fraction: float) -> float:
        change = self.towards(start, end)
        value = start + change * fraction
        if self.turn and abs(end - start) > self.turn / 2:
            # Stay in the game's own convention, be it 0 to 360 or -180 to 180.
            lowest = min(start, end)
            lowest -= lowest % (self.turn / 2)
            return lowest + (value - lowest) % self.turn
        return value


class Layout:
    """The lanes of one type, and the operations on its states."""

    def __init__(self, lanes: Sequence[Lane], rotations: Sequence[int] = ()) -> None:
        """`rotations` gives the first lane of each quaternion."""
        self.lanes = list(lanes)
        self.reals = {at: lane for at, lane in enumerate(lanes) if isinstance(lane, RealLane)}
        self.blobs = [at for at, lane in enumerate(lanes) if lane.blob]
        self._rotations = list(rotations)
        self._pack = struct.Struct("<" + "".join(["qd"[lane.real] for lane in lanes])).pack
        self._discrete = [at for at, lane in enumerate(lanes) if not lane.real]

    def quantise(self, exact: State) -> State:
        items = list(exact)
        for at, lane in self.reals.items():
            items[at] = lane.steps(exact[at])
        return tuple(items)

    def dequantise(self, wire: State) -> State:
        items = list(wire)
        for at, lane in self.reals.items():
            items[at] = lane.value(wire[at])
        return self._with_unit_rotations(items)

    def blend(self, start: State, end: State, fraction: float, rest: State) -> State:
        """Interpolate the real lanes of two exact states. The other lanes are taken from `rest`."""
        items = list(rest)
        end = self._aligned(end, start)
        for at, lane in self.reals.items():
            items[at] = lane.between(start[at], end[at], fraction)
        return self._with_unit_rotations(items)

    def only_reals_differ(self, before: State, after: State) -> bool:
        for at in self._discrete:
            if before[at] is not after[at] and before[at] != after[at]:
                return False
        return True

    def steps_between(self, before: State, after: State) -> list[int]:
        """The lanes that differ, among those that are not floats and so are never interpolated."""
        return [at for at in self._discrete if before[at] != after[at]]

    def error(self, shown: State, exact: State) -> list[float]:
        """What `displace` must add to `exact` to give `shown`."""
        shown = self._aligned(shown, exact)
        return [lane.towards(exact[at], shown[at]) for at, lane in self.reals.items()]

    def displace(self, exact: State, error: list[float], weight: float) -> State:
        items = list(exact)
        for (at, lane), amount in zip(self.reals.items(), error, strict=True):
            items[at] = lane.clamp(exact[at] + amount * weight)
        return self._with_unit_rotations(items)

    def digest(self, exact: State, so_far: int) -> int:
        """Continue a CRC-32 over an exact state."""
        if not self.blobs:
            return zlib.crc32(self._pack(*exact), so_far)
        for lane, item in zip(self.lanes, exact, strict=True):
            data = item if lane.blob else struct.pack("<d" if lane.real else "<q", item)
            so_far = zlib.crc32(data, so_far)
        return so_far

    def _aligned(self, state: State, other: State) -> State:
        """q and -q are one rotation: take whichever is nearer to `other`'s."""
        for at in self._rotations:
            dot = 0.0
            for part in range(at, at + 4):
                dot += state[part] * other[part]
            if dot < 0:
                state = tuple([-v if at <= i < at + 4 else v for i, v in enumerate(state)])
        return state

    def _with_unit_rotations(self, items: list[Any]) -> State:
        for at in self._rotations:
            x, y, z, w = items[at], items[at + 1], items[at + 2], items[at + 3]
            size = math.sqrt(x * x + y * y + z * z + w * w)
            unit = (x / size, y / size, z / size, w / size) if size else (0.0, 0.0, 0.0, 1.0)
            items[at : at + 4] = unit
        return tuple(items)
