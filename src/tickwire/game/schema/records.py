"""The kinds of *records*, which have a fixed set of named members: tuples, dataclasses, typed
dicts, and the classes of `structure_types`.

Inside a collection or an argument, a record is its members one after another. As a field it is
*flat*: each member is a field of its own, called a *leaf*, with a name such as "pos.x".
"""

import contextlib
import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.diff import changed_items
from tickwire.codec.rope import Blob, Rope, joined
from tickwire.game.schema.composite import CompositeKind, may_update
from tickwire.game.schema.edits import LOOSE_LINKS, Link
from tickwire.game.schema.kinds import ABSENT_KEY, Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit, MembersAudit
from tickwire.game.schema.references import GONE
from tickwire.game.schema.structure_types import StructureType
from tickwire.game.schema.tracked_records import (
    RecordState,
    TrackedTypedDict,
    state_of,
    tracked_dataclass,
)
from tickwire.game.schema.tracked_structures import NumberRanges, StructureMaker

_OWN_WEIGHT = 4
"""Making a record takes about as long as making this many numbers."""


class RecordKind(CompositeKind):
    """The base of the kinds of records."""

    is_tracked = False
    """Whether its own members can be assigned."""
    has_factory = False

    def __init__(self, label: str, cls: type, members: Mapping[str, FieldKind]) -> None:
        inside = ", ".join(f"{name}: {kind.description}" for name, kind in members.items())
        super().__init__(label, f"{cls.__name__}({inside})", list(members.values()))
        self.cls: Any = cls
        self.members = dict(members)
        self.defaults: dict[str, Any] = {}
        """Functions that give the members' defaults, for those that have one."""
        self.renamed: dict[str, str] = {}
        """From each former name of a member, in saved worlds, to its present one."""
        self.weight = _OWN_WEIGHT + sum(kind.weight for kind in self.inner)
        self.ranges = NumberRanges(self.inner)
        self.is_mutable |= self.is_tracked
        self.is_hashable &= not self.is_tracked

    def values_of(self, value: Any) -> Sequence[Any]:
        """The members' values, in order."""
        return [getattr(value, name) for name in self.members]

    def build(self, values: Sequence[Any]) -> Any:
        """An ordinary instance with these members."""
        raise NotImplementedError

    def make(self, values: Sequence[Any], link: Link) -> Any:
        """A value for a field, from members that have been checked."""
        return self.build(values)

    def accept(self, value: Any) -> Sequence[Any]:
        """The members of a value from the game, which have yet to be checked."""
        if value.__class__ is not self.cls:
            name, error = self.cls.__name__, self.wrong_type(value, f"a {self.cls.__name__}")
            if isinstance(value, self.cls):
                union = f"{name} | {type(value).__name__}"
                raise TypeError(f"{error}. To allow a subclass, declare the type as {union}")
            raise error
        return self.values_of(value)

    @cached_property
    def zero(self) -> Any:
        return self.new_default()

    def new_default(self) -> Any:
        """An instance with each member at its default, as the class's own constructor gives."""
        return self.build([self.default_of(name) for name in self.members])

    def default_of(self, name: str) -> Any:
        kind = self.members[name]
        if name in self.defaults:
            return self.defaults[name]()
        return (
            kind.new_default() if isinstance(kind, RecordKind) else kind.copy(kind.check(kind.zero))
        )

    def parts(self, value: Any) -> Iterator[tuple[FieldKind, Any]]:
        return zip(self.inner, self.values_of(value), strict=True)

    def matches(self, value: Any) -> bool:
        return value.__class__ is self.cls

    def check(self, value: Any) -> Any:
        pairs = zip(self.inner, self.accept(value), strict=True)
        return self.make([kind.check(part) for kind, part in pairs], LOOSE_LINKS[Access.WRITE])

    def clamp(self, value: Any) -> Any:
        pairs = zip(self.inner, self.accept(value), strict=True)
        return self.build([kind.clamp(part) for kind, part in pairs])

    def copy(self, value: Any) -> Any:
        if not self.is_mutable:
            return value
        return self.build([kind.copy(part) for kind, part in self.parts(value)])

    def _make_audit(self) -> Audit:
        audits = {name: kind.quick_audit for name, kind in self.members.items()}
        return MembersAudit([(self._getter(name), each) for name, each in audits.items() if each])

    def _getter(self, name: str) -> Callable[[Any], Any]:
        return operator.attrgetter(name)

    def attach(self, value: Any, link: Link) -> None:
        if self.is_tracked:
            state_of(value).link = link
        for kind, part in self.parts(value):
            if kind.is_mutable:
                kind.attach(part, link)

    def pruned(self, value: Any, names: IdResolver) -> Any:
        before = self.values_of(value) if self.names else []
        values = [kind.pruned(part, names) for kind, part in zip(self.inner, before, strict=False)]
        if all(map(operator.is_, values, before)):
            return value
        if any(part is GONE for part in values):
            return GONE
        return self.make(values, state_of(value).link if self.is_tracked else LOOSE_LINKS[0])

    def write(self, writer: Writer, value: Any) -> None:
        if not self.inner:
            writer.byte(0)  # A reader relies on every item having a byte or more.
        for kind, part in self.parts(value):
            kind.write(writer, part)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        if not self.inner:
            reader.below(1)
        return self._from_decoded([kind.read(reader, names, access) for kind in self.inner], access)

    def _from_decoded(self, values: list[Any], access: Access) -> Any:
        if self.names and any(part is GONE for part in values):
            return GONE
        return self.make(values, LOOSE_LINKS[access])

    def _malformed(self, error: Exception) -> Malformed:
        return Malformed(f"{self.label} is not a valid {self.cls.__name__}: {error}")

    def scan(self, reader: Reader) -> Blob:
        if not self.inner:
            return super().scan(reader)
        return joined(b"", False, [kind.scan(reader) for kind in self.inner])

    def part(self, rope: Rope, index: int) -> FieldKind:
        return self.inner[index]

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        if self.is_tracked:
            state_of(value).link = link
        blobs = [kind.freeze(part, link, exact) for kind, part in self.parts(value)]
        return joined(b"", False, blobs or [b"\0"])

    def thaw_rope(self, rope: Rope, how: Decoding) -> Any:
        pairs = zip(self.inner, rope.items(), strict=True)
        return self._from_decoded([kind.thaw(blob, how) for kind, blob in pairs], how.access)

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        values = list(self.values_of(value))
        for at, blob in changed_items(old, new):
            alone = in_place and may_update(values, at, how, holders=2)
            values[at] = self.inner[at].update(values[at], old.item(at), blob, how, alone)
        return self._from_decoded(values, how.access)

    def refilled(self, value: Any, fresh: Any) -> Any:
        members = zip(self.inner, self.values_of(value), self.values_of(fresh), strict=True)
        # In a flat field, a member that is not flat belongs to its own column.
        values = [kind.reuse(a, b) if kind.is_flat == self.is_flat else b for kind, a, b in members]
        if not self.is_tracked:
            return self.make(values, LOOSE_LINKS[Access.WRITE])
        if hasattr(fresh, "__dict__"):  # Its constructor may have set other attributes.
            vars(value).clear()
            vars(value).update(vars(fresh))
        self._fill(value, values)
        return value

    def _fill(self, made: Any, values: Sequence[Any]) -> None:
        """Set the members of an instance, with no checks."""
        for name, value in zip(self.members, values, strict=True):
            object.__setattr__(made, name, value)

    def leaves(self, name: str) -> list[tuple[str, FieldKind]]:
        if not self.is_flat:
            return super().leaves(name)
        return [leaf for n, kind in self.members.items() for leaf in kind.leaves(f"{name}.{n}")]

    def flatten(self, value: Any) -> list[Any]:
        if not self.is_flat:
            return [value]
        if self.is_shallow:
            return list(self.values_of(value))
        return [leaf for kind, part in self.parts(value) for leaf in kind.flatten(part)]

    @cached_property
    def is_shallow(self) -> bool:
        return not any(kind.is_flat for kind in self.inner)

    def assemble(self, leaves: Iterator[Any], link: Link | None) -> Any:
        if not self.is_flat:
            return next(leaves)
        values = [kind.assemble(leaves, link) for kind in self.inner]
        return self.build(values) if link is None else self.make(values, link)


class TupleKind(RecordKind):
    """The kind of a `NamedTuple`, or of a tuple with a fixed length."""

    def values_of(self, value: Any) -> Sequence[Any]:
        return value  # type: ignore[no-any-return]

    def _getter(self, name: str) -> Callable[[Any], Any]:
        return operator.itemgetter(list(self.members).index(name))

    def build(self, values: Sequence[Any]) -> Any:
        return tuple.__new__(self.cls, values)

    def accept(self, value: Any) -> Sequence[Any]:
        if not (is_sequence(value) and len(value) == len(self.inner)):
            wanted = "a tuple" if self.cls is tuple else f"a {self.cls.__name__}"
            raise self.wrong_type(value, f"{wanted} of {len(self.inner)} values")
        return tuple(value)

    def matches(self, value: Any) -> bool:
        return type(value) is self.cls and len(value) == len(self.inner)


class DataclassKind(RecordKind):
    """The kind of a dataclass."""

    def __init__(self, label: str, cls: Any, members: Mapping[str, FieldKind]) -> None:
        self.is_tracked = not cls.__dataclass_params__.frozen
        super().__init__(label, cls, members)
        self.is_hashable &= cls.__dataclass_params__.eq
        self._tracked = tracked_dataclass(cls) if self.is_tracked else cls
        hook = getattr(cls, "__post_init__", None)
        self._post_init = hook if hook and len(inspect.signature(hook).parameters) == 1 else None
        for field in dataclasses.fields(cls):
            if field.default_factory is not dataclasses.MISSING:
                self.defaults[field.name], self.has_factory = field.default_factory, True
            elif field.default is not dataclasses.MISSING:
                self.defaults[field.name] = lambda default=field.default: default

    def build(self, values: Sequence[Any]) -> Any:
        return self._instance(self.cls, values)

    def make(self, values: Sequence[Any], link: Link) -> Any:
        made = self._instance(self._tracked, values)
        if self.is_tracked:
            object.__setattr__(made, "_tw_state", RecordState(self, link))
        return made

    def _instance(self, cls: type, values: Sequence[Any]) -> Any:
        """`__post_init__` runs for the other attributes that it sets, and cannot change a field."""
        made: Any = object.__new__(cls)
        if self._post_init:
            with contextlib.suppress(Exception):  # The game may have changed a field since it ran.
                self._run_post_init(made, values)
        self._fill(made, values)
        return made

    def _run_post_init(self, made: Any, values: Sequence[Any]) -> None:
        self._fill(made, [kind.copy(each) for kind, each in zip(self.inner, values, strict=True)])
        made.__post_init__()

    def check(self, value: Any) -> Any:
        """An argument that the other end would reject fails here, at the call."""
        made = super().check(value)
        if self._post_init and self.is_argument:
            self._run_post_init(object.__new__(self.cls), self.values_of(made))
        return made

    def _from_decoded(self, values: list[Any], access: Access) -> Any:
        made = super()._from_decoded(values, access)
        if self._post_init and self.is_argument and made is not GONE:
            try:
                self._run_post_init(object.__new__(self.cls), values)
            except Exception as error:
                if self.names:  # The sender is not to blame if what it refers to has changed.
                    return GONE
                raise self._malformed(error) from None
        return made


class TypedDictKind(RecordKind):
    """The kind of a `TypedDict`. A key that is left out has the value `ABSENT_KEY` here."""

    is_tracked = True

    def values_of(self, value: Any) -> Sequence[Any]:
        return [value.get(name, ABSENT_KEY) for name in self.members]

    def _getter(self, name: str) -> Callable[[Any], Any]:
        return operator.methodcaller("get", name, ABSENT_KEY)

    def build(self, values: Sequence[Any]) -> Any:
        pairs = zip(self.members, values, strict=True)
        return {name: value for name, value in pairs if value is not ABSENT_KEY}

    def make(self, values: Sequence[Any], link: Link) -> Any:
        return TrackedTypedDict.of(self.build(values), RecordState(self, link))

    def _fill(self, made: Any, values: Sequence[Any]) -> None:
        dict.clear(made)
        dict.update(made, self.build(values))

    def accept(self, value: Any) -> Sequence[Any]:
        if not isinstance(value, Mapping):
            raise self.wrong_type(value, f"a dict with the keys of {self.cls.__name__}")
        for key in value.keys() - self.members.keys():
            raise TypeError(f"{self.label} has no key {key!r}")
        for name, kind in self.members.items():
            if name not in value and not kind.matches(ABSENT_KEY):
                raise TypeError(f"{self.label} needs the key {name!r}")
        return self.values_of(value)

    def matches(self, value: Any) -> bool:
        if isinstance(value, TrackedTypedDict):
            return state_of(value).kind is self
        return isinstance(value, dict) and value.keys() <= self.members.keys()


class StructureKind(RecordKind):
    """The kind of a vector, a rect, a colour, or a class that was given to `tw.structure`."""

    def __init__(self, label: str, type: StructureType, members: Mapping[str, FieldKind]) -> None:
        self.type, self.is_tracked = type, not type.is_frozen
        super().__init__(label, type.cls, members)
        self.is_hashable &= type.cls.__hash__ is not None
        self.maker = StructureMaker(self) if self.is_tracked else None

    def values_of(self, value: Any) -> Sequence[Any]:
        return self.type.values_of(value)

    def build(self, values: Sequence[Any]) -> Any:
        return self.type.build(self.cls, values)

    def make(self, values: Sequence[Any], link: Link) -> Any:
        return self.maker.make(values, link) if self.maker else self.build(values)

    def _fill(self, made: Any, values: Sequence[Any]) -> None:
        made._tw_state.fill(made, values)

    def _from_decoded(self, values: list[Any], access: Access) -> Any:
        try:
            return super()._from_decoded(values, access)
        except Exception as error:  # It comes from the class's own constructor.
            raise self._malformed(error) from None

    def accept(self, value: Any) -> Sequence[Any]:
        if isinstance(value, self.cls):
            return self.values_of(value)
        if is_sequence(value) and len(value) > 1:
            with contextlib.suppress(TypeError, ValueError):
                return self.values_of(self.cls(*value))
        raise self.wrong_type(value, f"a {self.cls.__name__}")


def is_sequence(value: Any) -> bool:
    """Whether it is a tuple, a list, an array or some library's vector."""
    has_items = hasattr(value, "__len__") and hasattr(value, "__getitem__")
    return has_items and not isinstance(value, str | bytes | bytearray | Mapping)
