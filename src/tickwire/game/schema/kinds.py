"""The base of the *kinds*, or types, of fields and RPC arguments.

A value has three forms: what the user sees, the *cell* that a column stores, and bytes. Only
`check` takes a value from the user, and only `read` takes one from a peer; whatever has passed
either is valid.
"""

import enum
import re
import reprlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Final, NamedTuple, Protocol

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import BlobLane, Lane
from tickwire.codec.patch import MAX_BLOB_BYTES
from tickwire.codec.rope import Blob, Rope
from tickwire.game.schema.list_audit import Audit

MAX_VALUE_BYTES = 16 << 20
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

    def refreeze(self, value: Any, before: Any, old: Blob, link: Any, exact: bool) -> Blob:
        """As `freeze`, for an immutable value that replaces `before`, whose blob was `old`."""
        return self.freeze(value, link, exact)

    def adopt(self, value: Any, blob: Blob) -> None:
        """Have a value that was just frozen keep this equal blob, so later ones share its pages."""

    @cached_property
    def quick_audit(self) -> Audit | None:
        """Says whether `audit` can be skipped for a value. None if it always can."""
        return self._make_audit() if self.is_audited else None

    def _make_audit(self) -> Audit:
        return Audit()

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

    def reuse(self, value: Any, fresh: Any) -> Any:
        """What equals `fresh`, made from the objects of `value` wherever they have the same place.

        Both can be written to. After a rollback, what the game holds is then still in its field.
        """
        return fresh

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
        wanted = re.sub("^a (?=[AEIO])", "an ", wanted)
        return TypeError(f"{self.label} must be {wanted}, not {found}")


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
