"""Runs `__post_init__`, on an entity that the game has made and on each copy of it.

The method has already had its effect on the world, when the original was made. So on a copy it may
only set local attributes: its writes to the copy's fields are undone, and its spawns and calls are
dropped. Each kind of store sees to it that writes to other entities do not last either.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from tickwire.game.events import Request
from tickwire.game.player import Player
from tickwire.game.role import RepeatedRole, Role
from tickwire.game.schema.dropped_writes import refusals_dropped
from tickwire.game.schema.signatures import RpcArguments, RpcSignature

if TYPE_CHECKING:
    from tickwire.game.store import Store

_running_on: ContextVar[Any] = ContextVar("whose __post_init__ is running", default=None)


def call_post_init(thing: Any) -> None:
    """A `super().__init__()` inside the method, as in a dataclass, does not start it again."""
    if _running_on.get() is not thing:
        token = _running_on.set(thing)
        try:
            thing.__post_init__()
        finally:
            _running_on.reset(token)


def same_fields(entity: Any) -> Any:
    """A new object with copies of the entity's fields, on which none of the game's code has run."""
    cls: Any = type(entity)
    other = cls.__new__(cls)
    for name in entity._tw_shape.declared:
        if not name.startswith("_"):
            setattr(other, name, getattr(entity, name))
    return other


@contextmanager
def writes_undone(entity: Any, scratch: Any) -> Iterator[None]:
    """Lend an entity the values of `scratch`. Its table's rows must not move in the meantime."""
    place = entity._tw_place
    before = place.row, place.values, place.access
    place.row, place.values, place.access = -1, scratch._tw_place.values, scratch._tw_place.access
    try:
        yield
    finally:
        place.row, place.values, place.access = before


class CopyRole(RepeatedRole):
    """The role of a store while a copy's `__post_init__` runs. It has its own random numbers."""

    is_inert = True

    def __init__(self, real: Role) -> None:
        super().__init__(b"", real.guard)
        self.is_authority, self.tick, self.zone = real.is_authority, real.tick, real.zone
        self._real = real

    @property
    def secret_random(self) -> Any:
        return self.random

    def player(self, id: int) -> Player | None:
        return self._real.player(id)

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> Any:
        return Request("refused", reason="calls are dropped in the __post_init__ of a copy")


def set_up_copies(store: "Store", entities: Sequence[Any]) -> None:
    """Run the method on those of these entities that are among the store's `new_copies`."""
    role, store.role = store.role, CopyRole(store.role)
    try:
        with refusals_dropped():
            for entity in sorted(entities, key=lambda entity: entity.id):
                if id(entity) in store.new_copies:
                    _set_up(store, entity)
    finally:
        store.role = role


def _set_up(store: "Store", entity: Any) -> None:
    try:
        # Both of these can draw a client's tables, which moves rows and sets up every new copy.
        store.family(type(entity))
        scratch = same_fields(entity)
        if store.new_copies.pop(id(entity), None) is not None:
            store.table_of(entity).tidy()
            with writes_undone(entity, scratch):
                call_post_init(entity)
    except Exception as error:
        store.new_copies.pop(id(entity), None)
        error.add_note(
            "This is a copy of the entity, on which __post_init__ runs too. There __init__ has "
            "not run, and a field that is hidden or out of reach has its default"
        )
        store.role.guard.report(error, f"{type(entity).__name__}.__post_init__")
