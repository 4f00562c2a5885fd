"""States, and the arithmetic on them.

A *state* is the values of an entity's fields at one tick, as a tuple. Each position in the tuple is
a *lane*. Most fields take one lane; a rotation takes four. A lane holds an int, a float (a *real*
lane), or the encoding of a field of variable size (a *blob*: see `rope`). In an *exact* state the
real lanes hold floats; in a *wire* state they hold whole numbers of the field's step. The other
lanes are the same in both.
"""

import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any

from tickwire.codec.rope import summary

State = tuple[Any, ...]
_crc32 = zlib.crc32

MOST_OUTSIDE_BODY = 3
"""How many of a layout's lanes can be outside its body."""


class Lane:
    """A lane of whole numbers from `least` to `most`. `trends` says to try extrapolating them.

    One that `glides` is interpolated between states, and one that `wraps` has `least` after `most`.
    """

    def __init__(
        self,
        least: int,
        most: int,
        *,
        trends: bool = False,
        glides: bool = False,
        wraps: bool = False,
    ) -> None:
        self.least, self.most = least, most
        self.trends, self.glides, self.wraps = trends, glides, wraps
        self.blob = self.real = False
        self.period = most - least + 1 if wraps else 0
        self.turn = float(self.period)
        """The distance after which its values repeat, or 0. `period` is the same in steps."""
        self.step = 0.0

    def towards(self, start: float, end: float) -> float:
        """`end - start`, the short way round if its values repeat."""
        if self.turn and abs(end - start) > self.turn / 2:
            return (end - start + self.turn / 2) % self.turn - self.turn / 2
        return end - start

    def moved(self, value: Any, amount: float) -> Any:
        """The value that the lane can hold which is nearest to `value + amount`."""
        whole = value + round(amount)
        if self.wraps:
            return self.least + (whole - self.least) % self.period
        return min(max(whole, self.least), self.most)


class BlobLane(Lane):
    """A lane that holds the encoding of a value whose size varies. `format` is its type."""

    def __init__(self, format: Any) -> None:
        super().__init__(0, 0)
        self.blob, self.format = True, format


class RealLane(Lane):
    """A lane that holds a float, which is sent in steps.

    An angle repeats every `turn`. So does a coordinate that `wraps`, and it stays below `high`.
    """

    def __init__(
        self,
        step: float,
        low: float,
        high: float,
        turn: float = 0.0,
        *,
        glides: bool = True,
        wraps: bool = False,
    ) -> None:
        self.low = low
        self.high = high
        # Three steps of 0.1 are 3 / 10 == 0.3, but 3 * 0.1 is not.
        self._divides = math.isclose(1 / step, round(1 / step), rel_tol=1e-12)
        self._per_unit = float(round(1 / step)) if self._divides else 1 / step
        super().__init__(self.steps(low), self.steps(high), trends=True, glides=glides)
        self.step, self.real, self.wraps = step, True, wraps
        self.turn, self.period = turn, round(turn / step)

    def steps(self, value: float) -> int:
        scaled = value * self._per_unit
        return int(scaled + 0.5) if scaled >= 0 else int(scaled - 0.5)

    def value(self, steps: int) -> float:
        return self.clamp(steps / self._per_unit if self._divides else steps * self.step)

    def values(self, steps: Any) -> Any:
        """As `value`, for a NumPy array, and not clamped."""
        return steps / self._per_unit if self._divides else steps * self.step

    def clamp(self, value: float) -> float:
        """The value brought into range."""
        if self.wraps and not self.low <= value < self.high:
            value = self.low + (value - self.low) % self.turn
            return value if value < self.high else self.low
        return min(max(value, self.low), self.high)

    def moved(self, value: Any, amount: float) -> Any:
        return self.clamp(value + amount)

    def between(self, start: float, end: float, fraction: float) -> float:
        change = self.towards(start, end)
        value = start + change * fraction
        if self.wraps:
            return self.clamp(value)
        if self.turn and abs(end - start) > self.turn / 2:
            # Stay in the game's own convention, be it 0 to 360 or -180 to 180.
            lowest = min(start, end)
            lowest -= lowest % (self.turn / 2)
            return lowest + (value - lowest) % self.turn
        return value


class Layout:
    """The lanes of one type, and the operations on its states."""

    def __init__(
        self, lanes: Sequence[Lane], rotations: Sequence[int] = (), body: range | None = None
    ) -> None:
        """`rotations` gives the first lane of each quaternion. The lanes before and after the
        `body` are numbers that seldom change, which `Versions` stores less often.
        """
        body = range(len(lanes)) if body is None else body
        assert len(lanes) - len(body) <= MOST_OUTSIDE_BODY
        assert all([at in body for at, lane in enumerate(lanes) if lane.blob])
        self.body_start, self.body_end = body.start, body.stop
        self.lanes = list(lanes)
        self.reals = {at: lane for at, lane in enumerate(lanes) if isinstance(lane, RealLane)}
        self.blobs = [at for at, lane in enumerate(lanes) if lane.blob]
        self._rotations = list(rotations)
        self._pack = struct.Struct("<" + "".join(["qd"[lane.real] for lane in lanes])).pack
        self.gliding = {at: lane for at, lane in enumerate(lanes) if lane.glides}
        self._gliding_reals = {at: lane for at, lane in self.reals.items() if lane.glides}
        self._gliding_ints = [at for at in self.gliding if at not in self.reals]
        self._discrete = [at for at in range(len(lanes)) if at not in self._gliding_reals]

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
        """Interpolate the lanes of two exact states that glide. The others come from `rest`."""
        items = list(rest)
        end = self._aligned(end, start)
        for at, lane in self._gliding_reals.items():
            items[at] = lane.between(start[at], end[at], fraction)
        for at in self._gliding_ints:
            whole = self.lanes[at]
            items[at] = whole.moved(start[at], whole.towards(start[at], end[at]) * fraction)
        return self._with_unit_rotations(items)

    def only_reals_differ(self, before: State, after: State) -> bool:
        for at in self._discrete:
            if before[at] is not after[at] and before[at] != after[at]:
                return False
        return True

    def steps_between(self, before: State, after: State) -> list[int]:
        """The lanes that differ, apart from the floats that glide."""
        return [at for at in self._discrete if before[at] != after[at]]

    def error(self, shown: State, exact: State) -> list[float]:
        """What `displace` must add to `exact` to give `shown`."""
        shown = self._aligned(shown, exact)
        return [lane.towards(exact[at], shown[at]) for at, lane in self.gliding.items()]

    def displace(self, exact: State, error: list[float], weight: float) -> State:
        items = list(exact)
        for (at, lane), amount in zip(self.gliding.items(), error, strict=True):
            items[at] = lane.moved(exact[at], amount * weight)
        return self._with_unit_rotations(items)

    def digest(self, exact: State, so_far: int) -> int:
        """Continue a CRC-32 over an exact state."""
        if not self.blobs:
            return _crc32(self._pack(*exact), so_far)
        for lane, item in zip(self.lanes, exact, strict=True):
            data = summary(item) if lane.blob else struct.pack("<d" if lane.real else "<q", item)
            so_far = _crc32(data, so_far)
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
