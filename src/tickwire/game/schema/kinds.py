"""The *kinds*, or types, of fields and RPC arguments, apart from collections and references.

A value has three forms: what the user sees, the *cell* that a column stores, and bytes. Only
`check` takes a value from the user, and only `read` takes one from a peer; whatever has passed
either is valid.
"""

import enum
import math
import numbers
import operator
import reprlib
from typing import Any, NamedTuple, Protocol

import numpy as np

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import Lane, RealLane

MAX_VALUE_BYTES = 16 << 20
MAX_STEPS = 1 << 52
"""Beyond this many steps from zero, a float can no longer tell one step from the next."""
INT_LEAST, INT_MOST = -(1 << 63), (1 << 63) - 1


class Access(enum.IntEnum):
    """What happens when a field is assigned: it is written, silently dropped, or refused."""

    WRITE = 0
    DROP = 1
    REFUSE = 2


class IdResolver(Protocol):
    """Turns ids back into the things that they name."""

    def entity(self, id: int) -> Any: ...
    def player(self, id: int) -> Any: ...


class FieldKind:
    """Checks, stores and encodes the values of one field or argument. Each type has a subclass."""

    lanes: tuple[Lane, ...] = (Lane(0, 0, blob=True),)
    dtype: Any = object
    zero: Any = None
    indirect = False
    """Whether a cell differs from the value that it stands for."""
    loose_equality = False
    """Whether two values can be equal and yet differ: in their order, or in the sign of a zero."""
    is_angular = False
    """Whether it is an angle or a rotation."""
    names: frozenset[str] = frozenset()
    """The classes, by name, that a value may refer to."""

    def __init__(self, label: str, description: str) -> None:
        self.label = label
        self.description = description

    def check(self, value: Any) -> Any:
        """The value as it will be kept, or an error that names the field."""
        raise NotImplementedError

    def write(self, writer: Writer, value: Any) -> None:
        raise NotImplementedError

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        raise NotImplementedError

    def clamp(self, value: Any) -> Any:
        """As `check`, but a number is brought into range."""
        return self.check(value)

    def to_cell(self, value: Any) -> Any:
        return value

    def from_cell(self, cell: Any, names: IdResolver) -> Any:
        return cell

    def copy(self, value: Any) -> Any:
        """An equal value that later changes in place do not reach."""
        return value

    def same(self, value: Any, copy: Any) -> bool:
        """Whether a value is unchanged since `copy` was made from it."""
        return value is copy or (not self.loose_equality and bool(value == copy))

    def pruned(self, value: Any, names: IdResolver) -> Any:
        """The value without references to what has gone. A collection is changed in place."""
        return value

    def encode(self, value: Any, exact: bool = False) -> bytes:
        writer = Writer()
        writer.exact = exact
        self.write(writer, value)
        if len(writer.data) > MAX_VALUE_BYTES + 8:
            raise ValueError(f"{self.label} takes {len(writer.data):,} bytes; the limit is 16 MiB")
        return writer.finish()

    def wrong_type(self, value: Any, wanted: str) -> TypeError:
        found = f"{type(value).__name__} {reprlib.repr(value)}"
        return TypeError(f"{self.label} must be {wanted}, not {found}")


class Number(FieldKind):
    """The base of the kinds that have a range, from `low` to `high`."""

    low: Any
    high: Any

    def convert(self, value: Any) -> Any:
        raise NotImplementedError

    def check(self, value: Any) -> Any:
        value = self.convert(value)
        if not self.low <= value <= self.high:
            raise ValueError(f"{self.label} must be from {self.low} to {self.high}, not {value}")
        return value

    def clamp(self, value: Any) -> Any:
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
        self, label: str, step: float, low: float, high: float, turn: float, *, stepped: bool
    ) -> None:
        super().__init__(label, f"float(step={step!r}, min={low!r}, max={high!r}, turn={turn!r})")
        self.description += "" if stepped else " whole"
        self.low = max(low, -MAX_STEPS * step)
        self.high = min(high, MAX_STEPS * step)
        self.lane = RealLane(step, self.low, self.high, turn)
        self.lanes = (self.lane,)
        self.zero = self.lane.clamp(0.0)
        self.is_angular = bool(turn)
        self._stepped = stepped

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
        if self._stepped and not writer.exact:
            writer.integer(self.lane.steps(value))
        else:
            writer.real(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        stepped = self._stepped and not reader.exact
        return self.in_range(self.lane.value(reader.integer()) if stepped else reader.real())


class Int(Number):
    """The kind of an int, which has at most 64 bits."""

    dtype = np.int64

    def __init__(self, label: str, low: int = INT_LEAST, high: int = INT_MOST) -> None:
        bounded = (low, high) != (INT_LEAST, INT_MOST)
        super().__init__(label, f"int(min={low}, max={high})" if bounded else "int")
        self.low, self.high = low, high
        self.lanes = (Lane(low, high, trends=True),)
        self.zero = self.clamp(0)

    def convert(self, value: Any) -> int:
        try:
            return int(operator.index(value))
        except TypeError:
            raise self.wrong_type(value, "an int") from None

    def write(self, writer: Writer, value: int) -> None:
        writer.integer(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.in_range(reader.integer())


class Bool(FieldKind):
    """The kind of a bool."""

    lanes = (Lane(0, 1),)
    dtype = np.bool_
    zero = False

    def check(self, value: Any) -> bool:
        if not isinstance(value, int | np.bool_ | np.integer):
            raise self.wrong_type(value, "True or False")
        return bool(value)

    def from_cell(self, cell: Any, names: IdResolver) -> bool:
        return bool(cell)

    def write(self, writer: Writer, value: bool) -> None:
        writer.byte(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> bool:
        return bool(reader.below(2))


class EnumKind(FieldKind):
    """The kind of an Enum. Its cell is the member's position, or one bit a member for a Flag."""

    dtype = np.int64
    indirect = True

    def __init__(self, label: str, cls: type[enum.Enum]) -> None:
        self.members: list[Any] = list(cls)
        self.flags = issubclass(cls, enum.Flag)
        names = ", ".join(member.name for member in self.members)
        super().__init__(label, f"{'flags' if self.flags else 'enum'}({names})")
        self._cls = cls
        self._positions = {member: at for at, member in enumerate(self.members)}
        self._cells = 1 << len(self.members) if self.flags else len(self.members)
        self.lanes = (Lane(0, self._cells - 1),)
        self.zero = cls(0) if self.flags else self.members[0]

    def check(self, value: Any) -> Any:
        if not isinstance(value, self._cls):
            raise self.wrong_type(value, f"a {self._cls.__name__}")
        if self.flags and self.member(self.to_cell(value)) != value:
            raise ValueError(f"{self.label} has bits that {self._cls.__name__} does not name")
        return value

    def to_cell(self, value: Any) -> int:
        if self.flags:
            return sum(1 << at for member, at in self._positions.items() if member in value)
        return self._positions[value]

    def from_cell(self, cell: int, names: IdResolver) -> Any:
        return self.member(cell)

    def member(self, cell: int) -> Any:
        if self.flags:
            return self._cls(sum(m.value for m, at in self._positions.items() if cell >> at & 1))
        return self.members[cell]

    def write(self, writer: Writer, value: Any) -> None:
        writer.natural(self.to_cell(value))

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.member(reader.below(self._cells))


class SizedKind(FieldKind):
    """The base of the kinds that can have a `max_length`."""

    max_length: int | None = None

    def check_length(self, value: Any) -> Any:
        if self.max_length is not None and len(value) > self.max_length:
            raise ValueError(
                f"{self.label} is {len(value):,} long; its max_length is {self.max_length:,}"
            )
        return value

    def read_length(self, length: int) -> int:
        if self.max_length is not None and length > self.max_length:
            raise Malformed(f"{self.label} is {length:,} long, which is over its max_length")
        return length


class Bytes(SizedKind):
    """The kind of a bytes value."""

    zero: Any = b""

    def check(self, value: Any) -> Any:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise self.wrong_type(value, "bytes")
        return self.check_length(self._fitting(bytes(value)))

    def _fitting(self, data: bytes) -> bytes:
        if len(data) > MAX_VALUE_BYTES:
            raise ValueError(f"{self.label} takes {len(data):,} bytes; the limit is 16 MiB")
        return data

    def write(self, writer: Writer, value: Any) -> None:
        writer.sized(value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        data = self._read_bytes(reader)
        self.read_length(len(data))
        return data

    def _read_bytes(self, reader: Reader) -> bytes:
        return reader.raw(reader.below(MAX_VALUE_BYTES + 1))


class Text(Bytes):
    """The kind of a str, which is sent as UTF-8."""

    zero = ""

    def check(self, value: Any) -> str:
        if not isinstance(value, str):
            raise self.wrong_type(value, "a str")
        try:
            self._fitting(value.encode())
        except UnicodeEncodeError as error:
            raise ValueError(f"{self.label} is not valid Unicode: {error.reason}") from None
        self.check_length(value)
        return value

    def write(self, writer: Writer, value: str) -> None:
        writer.sized(value.encode())

    def read(self, reader: Reader, names: IdResolver, access: Access) -> str:
        try:
            text = self._read_bytes(reader).decode()
        except UnicodeDecodeError:
            raise Malformed(f"{self.label} is not UTF-8") from None
        self.read_length(len(text))
        return text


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
