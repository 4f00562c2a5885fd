"""Reads and writes the poses of entities that are attached to others, in any kind of store.

A *rider* is an entity that is attached, and its *carrier* is what it is attached to. A rider's
columns hold its pose relative to the carrier, so its world pose is worked out on each read, from
the carrier as its own store has it.

Looking a carrier up on a client can move rows (see `Table`), so a row is read only after that.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tickwire.codec.lanes import State
from tickwire.game.pose_converter import PoseConverter
from tickwire.game.poses import ORIGIN, Pose
from tickwire.game.schema.pose_fields import CARRIER_CELL, Cells

if TYPE_CHECKING:
    from tickwire.game.handles import StoragePlace
    from tickwire.game.store import Store

MAX_CARRIERS = 8
"""The most carriers that can be under one entity. No more are followed, so a cycle in damaged data
ends too.
"""


class StoredPose(NamedTuple):
    """One entity's cells, with the converter of its type."""

    converter: PoseConverter
    cells: Cells


PoseFinder = Callable[[int], StoredPose | None]


def carrier_id(entity: Any) -> int:
    """The id of its carrier, or 0."""
    place = entity._tw_place
    return 0 if place.carriers is None or place.row < 0 else int(place.carriers.carrier(place.row))


def carriers_of(store: "Store", entity: Any) -> Iterator[Any]:
    """Its carrier, that one's carrier, and so on."""
    for _ in range(MAX_CARRIERS):
        if not (id := carrier_id(entity)) or (entity := store.entity(id)) is None:
            return
        yield entity


def riders_of(store: "Store", id: int) -> list[Any]:
    """The entities that are attached directly to this one."""
    return [rider for table in store.rider_tables for rider in table.riders(id)]


def cells_of(place: "StoragePlace") -> Cells:
    if (arrays := place.carriers.world_arrays) is not None:
        arrays.take_writes(place.row)
    cells: Cells = place.carriers.save_pose(place.row)
    return cells


def set_cells(place: "StoragePlace", cells: Cells) -> None:
    place.carriers.load_pose(place.row, cells, place.values)
    if (arrays := place.carriers.world_arrays) is not None:
        arrays.refresh(place.row)


def stored_pose(entity: Any) -> StoredPose | None:
    """None if it is in no table, or cannot be a carrier."""
    place = entity._tw_place
    if place.carriers is None or place.row < 0:
        return None
    return StoredPose(place.carriers.converter, cells_of(place))


def frame_of(find: PoseFinder, id: int) -> Pose:
    """The world pose of the carrier with this id."""
    chain: list[StoredPose] = []
    while id and len(chain) < MAX_CARRIERS and (found := find(id)):
        chain.append(found)
        id = found.cells[CARRIER_CELL]
    frame = ORIGIN
    for converter, cells in reversed(chain):
        frame = converter.pose(converter.to_world(cells, frame) if cells[CARRIER_CELL] else cells)
    return frame


def on_carrier(find: PoseFinder, converter: PoseConverter, cells: Cells, carrier: int) -> Cells:
    """The same place in the world, relative to another carrier, or with 0 to none."""
    if cells[CARRIER_CELL] == carrier:
        return cells
    if cells[CARRIER_CELL]:
        cells = converter.to_world(cells, frame_of(find, cells[CARRIER_CELL]))
    return converter.to_rider(cells, carrier, frame_of(find, carrier)) if carrier else cells


def state_on_carrier(
    find: PoseFinder, converter: PoseConverter | None, state: State, carrier: int
) -> State:
    """As `on_carrier`, for an exact state. A type that cannot ride has no converter."""
    if converter is None or state[-1] == carrier:
        return state
    cells = on_carrier(find, converter, converter.cells_in(state), carrier)
    moved: State = converter.with_cells(state, cells)
    return moved


def world_cells(place: "StoragePlace") -> Cells:
    return on_carrier(place.store.find_pose, place.carriers.converter, cells_of(place), 0)


def world_pose_of(entity: Any) -> Cells:
    """The cells that it would have with no carrier."""
    return world_cells(entity._tw_place)


def set_carrier(entity: Any, carrier: int) -> None:
    """Change its carrier, with no checks. It stays where it is in the world."""
    place = entity._tw_place
    cells = on_carrier(place.store.find_pose, place.carriers.converter, cells_of(place), carrier)
    set_cells(place, cells)


def set_pose(entity: Any, cells: Cells) -> None:
    set_cells(entity._tw_place, cells)


def restore_offset(entity: Any, cells: Sequence[Any]) -> None:
    """Give a rider these unchecked cells, if they are relative to the carrier that it has."""
    if cells[CARRIER_CELL] == carrier_id(entity) != 0:
        set_cells(entity._tw_place, entity._tw_place.carriers.converter.checked(tuple(cells)))


class WorldLeaf:
    """What the descriptor of a coordinate or an orientation does for a rider."""

    def __init__(self, cell: int) -> None:
        self._cell = cell

    def read(self, place: "StoragePlace") -> Any:
        return place.carriers.converter.value(world_cells(place), self._cell)

    def write(self, place: "StoragePlace", value: Any) -> None:
        """The value has been checked."""
        cells, at = cells_of(place), self._cell
        if carrier := cells[CARRIER_CELL]:
            frame = frame_of(place.store.find_pose, carrier)
            set_cells(place, place.carriers.converter.with_value(cells, frame, at, value))
        else:
            parts = value if isinstance(value, tuple) else (value,)
            set_cells(place, (*cells[:at], *parts, *cells[at + len(parts) :]))
