"""Takes out of a state or a call every reference to an entity that its client cannot see.

To that client such an entity is like one that has gone: None where that is allowed, and otherwise
left out of its collection. A rider on such an entity is, to that client, attached to nothing.
"""

from collections.abc import Iterable
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.codec.lanes import State
from tickwire.game.schema.edits import LOOSE_LINKS
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.motion import FIX
from tickwire.game.schema.pose_fields import Cells
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.schema.shape import ClassShape
from tickwire.game.table import Table


def named_in(shape: ClassShape, states: Iterable[State]) -> list[int]:
    """The ids of the entities that these states refer to."""
    ids: dict[int, None] = {}
    noting: Any = FunctionResolver(ids.setdefault, lambda id: None)
    for state in states:
        for at, kind in shape.referring.items():
            if kind.lanes[0].blob:
                kind.read(Reader(bytes(state[at])), noting, Access.WRITE)
            elif state[at]:
                ids[state[at]] = None
    return list(ids)


def strip_hidden(shape: ClassShape, state: State, visible: Any) -> State:
    """The state without references to entities that the `IdResolver` `visible` does not know."""
    items = list(state)
    for at, kind in shape.referring.items():
        if kind.lanes[0].blob:
            value = kind.thaw(state[at], Decoding(visible, Access.WRITE, False))
            items[at] = kind.freeze(value, LOOSE_LINKS[Access.WRITE], False)
        elif visible.entity(state[at]) is None:
            items[at] = 0
    return tuple(items)


def unattached(table: Table, state: State, world_pose: Cells, *, in_steps: bool) -> State:
    """A rider's state with this exact pose. A wire state loses its fix, which is relative."""
    items, shape = list(table.converter.with_cells(state, world_pose)), table.shape
    if in_steps:
        for at in shape.layout.reals.keys() & table.converter.lanes:
            items[at] = shape.layout.reals[at].steps(items[at])
        for name, lanes in shape.lanes_of.items():
            if name.startswith(FIX):
                items[lanes.start] = 0
    return tuple(items)
