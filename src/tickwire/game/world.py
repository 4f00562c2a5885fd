"""`tw.World`: the entities of a game, on the server, in prediction or in a view."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from tickwire.game import queries
from tickwire.game.box_tree import Sweep
from tickwire.game.field_filter import Wanted, tables_with
from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.hitboxes import Hitbox
from tickwire.game.schema.ids import LOCAL_IDS
from tickwire.game.schema.kinds import Access
from tickwire.game.sprites import leave_groups
from tickwire.game.table import Table
from tickwire.game.world_arrays import is_converted, world_column, writable_world_column

if TYPE_CHECKING:
    from tickwire.game.entity import Entity
    from tickwire.game.store import Store

E = TypeVar("E", bound="Entity")


class World:
    """`game.world`: spawns, finds and queries the entities of one copy of the game."""

    def __init__(self, store: "Store") -> None:
        self._store = store

    @property
    def is_authority(self) -> bool:
        """True on the server; false in a client's prediction and view."""
        return self._store.role.is_authority

    @property
    def time(self) -> float:
        """The tick that this world shows. In a view it has a fraction."""
        return self._store.time

    def spawn(self, entity: E, owner: Player | None = None) -> E:
        """Add a new entity, and return it."""
        if self._store.role.is_inert:
            self._store.give_id(entity, LOCAL_IDS.start)
            leave_groups([entity])
        else:
            self._store.spawn(entity, owner)
        return entity

    def despawn(self, entity: "Entity") -> None:
        """Remove an entity, if it is still there. The object keeps its last values."""
        if not self._store.role.is_inert:
            self._store.despawn(entity)

    def all(self, cls: type[E], **fields: Any) -> list[E]:
        """A new list of the entities of this type or its subclasses, in id order.

        With `fields`, as in `all(Coin, level=2)`, only those whose fields have these values.
        """
        return self._store.matching(cls, fields) if fields else self._store.all(cls)

    @overload
    def get(self, id: int) -> Any: ...
    @overload
    def get(self, id: int, cls: type[E]) -> E | None: ...
    def get(self, id: int, cls: type[E] | None = None) -> Any:
        """The entity with this id, or None. With a type, an entity of another type is None too."""
        if (entity := self._store.entity(id)) is None and isinstance(id, type):
            raise TypeError(f"get() takes an id. For a type, use all({id.__name__})")
        is_wanted = isinstance(entity, cls) if cls else not self._store.is_record(entity)
        return entity if is_wanted else None

    def columns(self, cls: "type[Entity]") -> "Columns":
        """One type's numeric fields as NumPy arrays, good until a spawn, despawn or `attach`."""
        tables = self._store.family(cls)
        if len(tables) != 1:
            names = ", ".join(table.shape.name for table in tables)
            raise UsageError(f"columns() takes one type, but {cls.__name__} covers {names}")
        return Columns(tables[0], self._store.access)

    def raycast(
        self,
        cls: type[E],
        origin: Sequence[float],
        direction: Sequence[float],
        distance: float = math.inf,
        *,
        ignore: "Entity | None" = None,
        **fields: Any,
    ) -> list[queries.Hit[E]]:
        """The entities of this type whose hitboxes a ray meets, nearest first. 2D or 3D.

        Where their position wraps, a ray with no `distance` goes once round. `fields` are as for
        `all`.
        """
        near = partial(self._near, cls, ignore, fields)
        hits = queries.raycast(near, origin, direction, distance)
        if hits and self._store.other_group_warning:
            self._check_groups("raycast", [hit.entity for hit in hits], fields)
        return hits

    def overlap(
        self,
        cls: type[E],
        shape: Hitbox,
        at: Sequence[float],
        turn: float | Sequence[float] = 0.0,
        *,
        ignore: "Entity | None" = None,
        **fields: Any,
    ) -> list[E]:
        """The entities of this type that touch a shape. `turn` is radians or a rotation.

        `fields` are as for `all`.
        """
        found = queries.overlap(partial(self._near, cls, ignore, fields), shape, at, turn)
        if found and self._store.other_group_warning:
            self._check_groups("overlap", found, fields)
        return found

    def _near(self, cls: type[E], ignore: "Entity | None", fields: Wanted, sweep: Sweep) -> list[E]:
        tables = self._store.undrawn_family(cls)
        if not any([table.shape.hitboxes for table in tables]):
            raise UsageError(f"{cls.__name__} needs a hitbox, as in 'hitbox = tw.Circle(0.5)'")
        tables = tables_with(cls, tables, fields) if fields else tables
        found = self._store.near([table for table in tables if table.shape.hitboxes], sweep, fields)
        return [entity for entity in found if ignore is None or entity.id != ignore.id]

    def _check_groups(self, query: str, found: list[E], fields: Wanted) -> None:
        warning, actor = self._store.other_group_warning, self._store.role.controlled
        if warning and actor is not None:
            warning.check(query, actor, found, fields)

    def displacement(
        self, start: "Entity | Sequence[float]", end: "Entity | Sequence[float]"
    ) -> tuple[float, ...]:
        """`end` minus `start`, the short way round where a position wraps.

        Each is an entity or a point. The result has a number for each of their coordinates.
        """
        return queries.displacement(start, end, self._store.schema.point_wraps)

    def as_seen_by(self, player: Player | None) -> "World":
        """A read-only view of what this player had on screen when giving the current input.

        For a bot, for None, for a player who has yet to draw anything, and in the player's own
        prediction, that is this world itself.
        """
        seen = None if player is None else self._store.role.seen_by(player)
        return self if seen is None else seen.world


class Columns:
    """The result of `world.columns`, with a NumPy array for each numeric field of one type.

    A structure has an array for each member: `columns.pos.x`, or `columns.pos[0]` for a tuple.
    """

    def __init__(self, table: Table, access: Access, prefix: str = "") -> None:
        vars(self).update(_table=table, _access=access, _prefix=prefix)

    def __getitem__(self, member: int) -> Any:
        return getattr(self, str(member))

    def __setitem__(self, member: int, values: Any) -> None:
        setattr(self, str(member), values)

    def __getattr__(self, name: str) -> Any:
        table: Table = vars(self)["_table"]
        name = vars(self)["_prefix"] + name
        column = table.by_name.get(name)
        if column is None and any(each.startswith(f"{name}.") for each in table.by_name):
            return Columns(table, vars(self)["_access"], f"{name}.")
        if column is None or column.kind.indirect or column.kind.lanes[0].blob:
            raise AttributeError(f"{table.shape.name} has no float, int or bool field '{name}'")
        table.tidy()
        access = vars(self)["_access"]
        converted = is_converted(table, name)
        if access is Access.WRITE:
            return writable_world_column(table, name) if converted else table.expose(name)
        array: NDArray[Any] = column.cells[: len(table.rows)]
        if converted:
            array = world_column(table, name)
        if access is Access.DROP:
            return array.copy()
        array.flags.writeable = False
        return array

    def __setattr__(self, name: str, values: Any) -> None:
        np.copyto(getattr(self, name), values)
