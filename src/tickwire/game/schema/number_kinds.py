"""The kinds of floats, ints and rotations."""

import math
import numbers
import operator
from typing import Any, NamedTuple

import numpy as np

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import Lane, RealLane
from tickwire.game.schema.kinds import Access, FieldKind, IdResolver

MAX_STEPS = 1 << 52
"""Beyond this many steps from zero, a float can no longer tell one step from the next."""
INT_LEAST, INT_MOST = -(1 << 63), (1 << 63) - 1


class Number(FieldKind):
    """The base of the kinds that have a range, from `low` to `high`."""

    low: Any
    high: Any
    wraps = False

    def convert(self, value: Any) -> Any:
        raise NotImplementedError

    def check(self, value: Any) -> Any:
        value = self.convert(value)
        if self.wraps:
            return self.lanes[0].moved(value, 0)
        if not self.low <= value <= self.high:
            raise ValueError(f"{self.label} must be from {self.low} to {self.high}, not {value}")
        return value

    def clamp(self, value: Any) -> Any:
        if self.wraps:
            return self.check(value)
        return min(max(self.convert(value), self.low), self.high)

    def in_range(self, value: Any) -> Any:
        if not self.low <= value <= self.high:
            raise Malformed(f"{self.label} is out of range")
        return value


class Float(Number):
    """The kind of a float. In a collection or an argument it is sent in full, unless `stepped`."""

    dtype = np.float64
    loose_equality = True

    def __init__(
        self,
        label: str,
        step: float,
        low: float,
        high: float,
        turn: float,
        *,
        stepped: bool,
        wraps: bool = False,
        glides: bool = True,
    ) -> None:
        super().__init__(label, f"float(step={step!r}, min={low!r}, max={high!r}, turn={turn!r})")
        self.description += "" if stepped else " whole"
        self.low = max(low, -MAX_STEPS * step)
        self.high = min(high, MAX_STEPS * step)
        self.lane = RealLane(step, self.low, self.high, turn, glides=glides, wraps=wraps)
        self.lanes = (self.lane,)
        self.zero = self.lane.clamp(0.0)
        self.is_angular, self.wraps = bool(turn) and not wraps, wraps
        self.description += " wrapping" * wraps
        self.is_rounded = stepped

    def check(self, value: Any) -> Any:
        is_valid = type(value) is float and self.low <= value < self.high
        return value if is_valid else super().check(value)

    def convert(self, value: Any) -> float:
        if not isinstance(value, float | int | numbers.Real):
            raise self.wrong_type(value, "a number")
        try:
            number = float(value)
        except OverflowError:
            raise ValueError(f"{self.label} is too large for a float") from None
        if not math.isfinite(number):
            raise ValueError(f"{self.label} must be finite, not {value}")
        return number

    def write(self, writer: Writer, value: float) -> None:
        if self.is_rounded and not writer.exact:
            writer.integer(self.lane.steps(value))
        else:
            writer.real(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        stepped = self.is_rounded and not reader.exact
        return self.in_range(self.lane.value(reader.integer()) if stepped else reader.real())


class Int(Number):
    """The kind of an int, which has at most 64 bits."""

    dtype = np.int64

    def __init__(
        self,
        label: str,
        low: int = INT_LEAST,
        high: int = INT_MOST,
        *,
        wraps: bool = False,
        glides: bool = False,
    ) -> None:
        bounded = (low, high) != (INT_LEAST, INT_MOST)
        super().__init__(label, f"int(min={low}, max={high})" if bounded else "int")
        self.description += " wrapping" * wraps
        self.low, self.high, self.wraps = low, high, wraps
        self.lanes = (Lane(low, high, trends=True, glides=glides, wraps=wraps),)
        self.zero = self.clamp(0)

    def check(self, value: Any) -> Any:
        is_valid = type(value) is int and self.low <= value <= self.high
        return value if is_valid else super().check(value)

    def convert(self, value: Any) -> int:
        try:
            return int(operator.index(value))
        except TypeError:
            raise self.wrong_type(value, "an int") from None

    def write(self, writer: Writer, value: int) -> None:
        writer.integer(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.in_range(reader.integer())


class Quaternion(NamedTuple):
    """The value of a `tw.rotation` field."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    w: float = 1.0


class Rotation(FieldKind):
    """The kind of a `tw.rotation`: a unit quaternion, in four lanes."""

    dtype = np.float64
    zero = Quaternion()
    loose_equality = is_angular = True

    def __init__(self, label: str, step: float) -> None:
        super().__init__(label, f"rotation(step={step!r})")
        self.lanes = (RealLane(step, -1.0, 1.0),) * 4

    def check(self, value: Any) -> Quaternion:
        try:
            x, y, z, w = map(float, value)
        except (TypeError, ValueError):
            raise self.wrong_type(value, "four numbers (x, y, z, w)") from None
        size = math.sqrt(x * x + y * y + z * z + w * w)
        if not 0 < size < math.inf:
            raise ValueError(f"{self.label} must be finite and not all zero, not {value}")
        if abs(size - 1) < 1e-12 and max(abs(x), abs(y), abs(z), abs(w)) <= 1:
            return Quaternion(x, y, z, w)
        return Quaternion(x / size, y / size, z / size, w / size)

    def from_cell(self, cell: Any, names: IdResolver) -> Quaternion:
        return Quaternion(*cell)

    def write(self, writer: Writer, value: Quaternion) -> None:
        for part in value:
            writer.real(part)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Quaternion:
        try:
            return self.check([reader.real() for _ in range(4)])
        except ValueError as error:
            raise Malformed(str(error)) from None
