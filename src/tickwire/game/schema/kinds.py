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
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import BlobLane, Lane, RealLane
from tickwire.codec.patch import MAX_BLOB_BYTES
from tickwire.codec.rope import Blob, Rope

MAX_VALUE_BYTES = 16 << 20
MAX_STEPS = 1 << 52
"""Beyond this many steps from zero, a float can no longer tell one step from the next."""
INT_LEAST, INT_MOST = -(1 << 63), (1 << 63) - 1
ABSENT_KEY: Final[Any] = object()
"""Stands for the value of a key that a `TypedDict` leaves out."""


class Access(enum.IntEnum):
    """What happens when a field is assigned: it is written, silently dropped, or refused."""

    WRITE = 0
    DROP = 1
    REFUSE = 2


class IdResolver(Protocol):
    """Turns ids back into the things that they name."""

    def entity(self, id: int) -> Any: ...
    def player(self, id: int) -> Any: ...


class Decoding(NamedTuple):
    """How a blob is turned into a value."""

    names: IdResolver
    access: Access
    exact: bool


class FieldKind:
    """Checks, stores and encodes the values of one field or argument. Each type has a subclass."""

    lanes: tuple[Lane, ...] = ()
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
    is_mutable = False
    """Whether a value, or anything inside it, can be changed in place."""
    is_audited = False
    """Whether C code can change a value without its knowing, so that `audit` must look."""
    is_hashable = True
    is_rounded = False
    """Whether its blob loses the precision of a float, unless that is made exact."""
    has_text = False
    is_flat = False
    """Whether, as a field, it is split into `leaves` that are each stored as a field."""
    is_argument = False
    weight = 1
    """About how long it takes to decode, where a number takes 1."""
    blank: Blob = b""
    """The blob that a patch starts from when the reader has no earlier value."""

    def __init__(self, label: str, description: str) -> None:
        self.label = label
        self.description = description
        self.lanes = self.lanes or (BlobLane(self),)

    def matches(self, value: Any) -> bool:
        """Whether the value is of this very type. A union chooses its option by this."""
        return type(value) is type(self.zero)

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

    def sort_key(self, value: Any) -> Any:
        """What puts the items of a set in the same order on every machine."""
        return self.to_cell(value)

    def referents(self, value: Any) -> Iterator[Any]:
        """The entities and players that a value refers to."""
        return iter(())

    def pruned(self, value: Any, names: IdResolver) -> Any:
        """The value without references to what has gone. A collection is changed in place."""
        return value

    def encode(self, value: Any, exact: bool = False) -> bytes:
        writer = Writer()
        writer.exact = exact
        self.write(writer, value)
        blob: bytes = self.within_limit(writer.finish())
        return blob

    def within_limit(self, blob: Any) -> Any:
        if len(blob) > MAX_BLOB_BYTES:
            raise ValueError(f"{self.label} takes {len(blob):,} bytes; the limit is 16 MiB")
        return blob

    def freeze(self, value: Any, link: Any, exact: bool) -> Blob:
        """The blob of a value that is in a field. From now on it tells `link` when it changes."""
        return self.encode(value, exact)

    def adopt(self, value: Any, blob: Blob) -> None:
        """Have a value that was just frozen keep this equal blob, so later ones share its pages."""

    def attach(self, value: Any, link: Any) -> None:
        """Have the records in a value tell `link` when they change."""

    def audit(self, value: Any) -> None:
        """Find the changes that were made without the value's knowing."""

    def repaired(self, value: Any) -> Any:
        """A value that `audit` has rejected, with its fault undone. None if it cannot be."""
        return None

    def thaw(self, blob: Any, how: Decoding) -> Any:
        """The value of a blob that is known to be valid."""
        reader = Reader(blob)
        reader.exact = how.exact
        return self.read(reader, how.names, how.access)

    def update(self, value: Any, old: Blob, new: Blob, how: Decoding, in_place: bool) -> Any:
        """As `thaw(new)`, given the value of `old`. It may reuse that, or change it `in_place`."""
        return self.thaw(new, how)

    def parse(self, data: bytes, exact: bool) -> Blob:
        """The blob with these bytes. Raises `Malformed` if they are not a value of this kind."""
        reader = Reader(data)
        reader.exact = exact
        blob = self.scan(reader)
        reader.end()
        return blob

    def scan(self, reader: Reader) -> Blob:
        """Check one value, and return its blob."""
        start = reader.position()
        self.read(reader, None, Access.WRITE)  # type: ignore[arg-type]
        return reader.since(start)

    def part(self, rope: Rope, index: int) -> "FieldKind":
        """The kind of one item of a rope."""
        raise NotImplementedError

    def check_items(self, rope: Rope) -> None:
        """Raise `Malformed` if a rope has too many items."""

    def leaves(self, name: str) -> list[tuple[str, "FieldKind"]]:
        """The name and kind of each part that is stored, for a field of this name."""
        return [(name, self)]

    def flatten(self, value: Any) -> list[Any]:
        """The value of each of the `leaves`."""
        return [value]

    def assemble(self, leaves: Iterator[Any], link: Any) -> Any:
        """The opposite of `flatten`. With no `link`, the value is an ordinary one."""
        return next(leaves)

    def wrong_type(self, value: Any, wanted: str) -> TypeError:
        found = f"{type(value).__name__} {reprlib.repr(value)}"
        return TypeError(f"{self.label} must be {wanted}, not {found}")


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


class LiteralKind(FieldKind):
    """The kind of a `Literal`. Its cell is the value's position among its `members`."""

    dtype = np.int64
    indirect = True

    def __init__(self, label: str, members: Sequence[Any]) -> None:
        super().__init__(label, f"Literal[{', '.join(map(repr, members))}]")
        self.members, self.zero = list(members), members[0]
        self.lanes = (Lane(0, len(members) - 1),)
        self._positions = {(type(member), member): at for at, member in enumerate(members)}
        self._types = set(map(type, members))
        self.loose_equality = len(set(members)) < len(members)

    def matches(self, value: Any) -> bool:
        return type(value) in self._types and (type(value), value) in self._positions

    def check(self, value: Any) -> Any:
        if not self.matches(value):
            choices = ", ".join(map(repr, self.members))
            raise ValueError(f"{self.label} must be one of {choices}, not {reprlib.repr(value)}")
        return self.members[self.to_cell(value)]

    def to_cell(self, value: Any) -> int:
        return self._positions[type(value), value]

    def from_cell(self, cell: int, names: IdResolver) -> Any:
        return self.members[cell]

    def write(self, writer: Writer, value: Any) -> None:
        writer.natural(self.to_cell(value))

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.members[reader.below(len(self.members))]


class SizedKind(FieldKind):
    """The base of the kinds that can have a `max_length`."""

    max_length: int | None = None

    def check_count(self, length: int) -> int:
        if self.max_length is not None and length > self.max_length:
            raise ValueError(
                f"{self.label} is {length:,} long; its max_length is {self.max_length:,}"
            )
        return length

    def check_length(self, value: Any) -> Any:
        self.check_count(len(value))
        return value

    def read_length(self, length: int) -> int:
        if self.max_length is not None and length > self.max_length:
            raise Malformed(f"{self.label} is {length:,} long, which is over its max_length")
        return length


class Bytes(SizedKind):
    """The kind of a bytes value."""

    zero: Any = b""
    has_text = True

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
