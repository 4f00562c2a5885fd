"""Fields that name an entity or a player.

A reference is kept and sent as an id, with 0 for None. Ids are never reused, so a reference to
something that has gone can never come to mean something else.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from tickwire.codec.buffers import Reader, Writer, naturals
from tickwire.codec.lanes import Lane
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import Access, FieldKind, IdResolver

PLAYER = "tw.Player"
"""No class can have this name, so a game is free to call an entity Player."""
GONE: Final[Any] = object()
"""Read in place of something that no longer exists, where None is not allowed."""


@dataclass(slots=True)
class FunctionResolver:
    """An `IdResolver` that is made of two functions."""

    entity: Callable[[int], Any]
    player: Callable[[int], Any]


EMPTY_RESOLVER: Any = FunctionResolver(lambda id: None, lambda id: None)
"""Finds no entity and no player, for decoding a value outside any world."""


class Referent:
    """The base of what a field can refer to."""

    __slots__ = ()

    @property
    def id(self) -> int:
        raise NotImplementedError


class PlayerReferent(Referent):
    """The base of `tw.Player`."""


class Reference(FieldKind):
    """The kind of a reference to an entity or a player.

    The target class is held by name, because it may be declared later in the file.
    """

    lanes = (Lane(0, MAX_ID),)
    dtype = np.int64
    indirect = True

    def __init__(self, label: str, target: str, *, optional: bool) -> None:
        super().__init__(label, f"{target} | None" if optional else target)
        self.target = target
        self.optional = optional
        self.names = frozenset([target])

    def fits(self, value: Any) -> bool:
        if isinstance(value, PlayerReferent):
            return self.target == PLAYER
        return isinstance(value, Referent) and any(
            cls.__name__ == self.target for cls in type(value).__mro__
        )

    def check(self, value: Any) -> Any:
        if value is None and self.optional:
            return None
        if not self.fits(value):
            raise self.wrong_type(value, f"a {self.description}")
        if not value.id:
            raise ValueError(f"{self.label} cannot refer to a {self.target} before it is spawned")
        return value

    def to_cell(self, value: Any) -> int:
        return 0 if value is None else int(value.id)

    def from_cell(self, cell: int, names: IdResolver) -> Any:
        if not cell:
            return None
        found = names.player(cell) if self.target == PLAYER else names.entity(cell)
        return found if self.fits(found) else None

    def matches(self, value: Any) -> bool:
        return self.fits(value)

    def referents(self, value: Any) -> Iterator[Any]:
        return iter(() if value is None else (value,))

    def scan(self, reader: Reader) -> bytes:
        return naturals(reader.below(MAX_ID + 1))

    def pruned(self, value: Any, names: IdResolver) -> Any:
        if not self.fits(value):
            return value
        found = self.from_cell(value.id, names)
        return GONE if found is None and not self.optional else found

    def write(self, writer: Writer, value: Any) -> None:
        writer.natural(self.to_cell(value))

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        found = self.from_cell(reader.below(MAX_ID + 1), names)
        return GONE if found is None and not self.optional else found


def is_entity_reference(kind: FieldKind) -> bool:
    """Whether a value is one reference, and to an entity. Its cell keeps the id even while that
    entity is gone or out of reach.
    """
    return isinstance(kind, Reference) and kind.target != PLAYER
