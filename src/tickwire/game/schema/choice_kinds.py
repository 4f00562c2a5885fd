"""The kinds whose values are one of a few: bools, enums and literals."""

import enum
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tickwire.codec.buffers import Reader, Writer
from tickwire.codec.lanes import Lane
from tickwire.game.schema.kinds import (
    Access,
    FieldKind,
    IdResolver,
)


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
