"""An *image* is an entity's fields by position: quicker than a record, and good for a ghost."""

import math
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.codec.lanes import RealLane, State
from tickwire.game import handles
from tickwire.game.entity_json import read_field, write_field
from tickwire.game.handles import Handle
from tickwire.game.schema.kinds import Bool, IdResolver, Number, Text
from tickwire.game.table import Table

Image = tuple[State, list[Any]]
"""The exact state of the fields that clients are sent, and the values of the others."""


class GhostCodec:
    """Takes and shows images of the entities of one table."""

    def __init__(self, table: Table) -> None:
        self.table, self._unsent, layout = table, list(table.shape.unsent), table.shape.layout
        self._names = [field.name for field in self._unsent]
        self._is_plain = all(isinstance(f.kind, (Number, Bool, Text)) for f in self._unsent)
        """Whether each unsent field is its own JSON."""
        self._width, self._blobs = len(layout.lanes), list(layout.blobs)
        self._ranges = [
            (at, lane.low, lane.high, (float, int))
            if isinstance(lane, RealLane)
            else (at, lane.least, lane.most, (int, bool))
            for at, lane in enumerate(layout.lanes)
            if not lane.blob
        ]

    def take(self, entity: Handle) -> Image:
        if self._is_plain:
            values = [getattr(entity, name) for name in self._names]
        else:
            values = [read_field(self.table, entity, field) for field in self._unsent]
        return self.table.save(entity), values

    def show(self, entity: Handle, state: State, values: list[Any], names: IdResolver) -> None:
        if len(values) != len(self._unsent):
            raise Malformed("an image has the wrong number of fields")
        self.table.load(entity, state)
        for at in range(len(values)):
            if self._is_plain:
                setattr(entity, self._names[at], values[at])
            else:
                write_field(self.table, entity, self._unsent[at], values[at], names)

    def line(self, entity: Handle, hops: int, image: Image) -> list[Any]:
        """An image as it is sent."""
        items = list(image[0])
        for at in self._blobs:
            items[at] = bytes(items[at]).decode("latin-1")
        return [handles.id_of(entity), self.table.index, hops, items, image[1]]

    def read_state(self, data: Any) -> State:
        items = list(data)
        if len(items) != self._width:
            raise Malformed("an image has the wrong number of fields")
        for at, least, most, types in self._ranges:
            item = items[at]
            if type(item) not in types or not least <= item <= most:
                raise Malformed("a field is out of range")
        for at in self._blobs:
            items[at] = items[at].encode("latin-1")
        return tuple(items)


class Ghost:
    """Our copy of an entity that another zone owns."""

    def __init__(self, entity: Any, codec: GhostCodec, zone: int) -> None:
        self.entity, self.codec, self.zone = entity, codec, zone
        self.image = codec.take(entity)
        """What its owner has, or soon will. Any difference from this is a write by game code."""
        self.expires = math.inf
        """The tick at which it is dropped, unless there is news of it."""

    def show(self, state: State, values: list[Any], names: IdResolver) -> None:
        try:
            self.codec.show(self.entity, state, values, names)
        finally:
            self.image = self.codec.take(self.entity)


def written_to(ghosts: dict[int, Ghost]) -> list[Ghost]:
    """The ghosts that game code has written to."""
    return [ghost for ghost in ghosts.values() if ghost.codec.take(ghost.entity) != ghost.image]
