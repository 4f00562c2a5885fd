"""An *image* is an entity's fields by position: quicker than a record, and good for a ghost.

It has the exact state of the fields that clients are sent, and then the lanes of the others.
"""

import math
from typing import Any

from tickwire.cluster.zones.image_blobs import blob_item, read_blob_item
from tickwire.codec.buffers import Malformed
from tickwire.codec.lanes import RealLane, State
from tickwire.game import handles
from tickwire.game.blob_column import BlobColumn
from tickwire.game.handles import Handle
from tickwire.game.schema.kinds import Access, IdResolver
from tickwire.game.schema.shape import lay_out
from tickwire.game.table import Table

Image = State


class GhostCodec:
    """Takes and shows images of the entities of one table."""

    def __init__(self, table: Table) -> None:
        self.table, shape = table, table.shape
        fields = [*shape.sent, *shape.unsent]
        layout, self.lanes_of = lay_out(fields)
        self._unsent = [(table.by_name[f.name], self.lanes_of[f.name].start) for f in shape.unsent]
        for column, _ in self._unsent:
            if isinstance(column, BlobColumn):
                column.be_exact()
        self._width = len(layout.lanes)
        self._blobs = [
            (self.lanes_of[field.name].start, field.kind, field.audience == "server")
            for field in fields
            if field.kind.lanes[0].blob
        ]
        """The lane and kind of each blob, and whether it is exact."""
        self._ranges = [
            (at, lane.low, lane.high, (float, int))
            if isinstance(lane, RealLane)
            else (at, lane.least, lane.most, (int, bool))
            for at, lane in enumerate(layout.lanes)
            if not lane.blob
        ]

    def take(self, entity: Handle) -> Image:
        if not self._unsent:
            return self.table.save(entity)
        items = list(self.table.save(entity))
        for column, _ in self._unsent:
            column.save(handles.row_of(entity), items)
        return tuple(items)

    def show(self, entity: Handle, image: Image, names: IdResolver) -> None:
        for column, at in self._unsent:
            column.load(handles.row_of(entity), image, at, names, Access.WRITE)
        self.table.load(entity, image)

    def line(self, entity: Handle, hops: int, image: Image, base: Image | None) -> list[Any]:
        """An image as it is sent. With `base`, its large values are patches from that image's."""
        items = list(image)
        for at, kind, _ in self._blobs:
            items[at] = blob_item(kind, items[at], None if base is None else base[at])
        return [handles.id_of(entity), self.table.index, hops, items]

    def read_image(self, data: Any, base: Image | None) -> Image:
        """Raises `MissingBase` if it has a patch that is not from `base`."""
        items = list(data)
        if len(items) != self._width:
            raise Malformed("an image has the wrong number of fields")
        for at, least, most, types in self._ranges:
            item = items[at]
            if type(item) not in types or not least <= item <= most:
                raise Malformed("a field is out of range")
        for at, kind, exact in self._blobs:
            items[at] = read_blob_item(kind, items[at], None if base is None else base[at], exact)
        return tuple(items)


class Ghost:
    """Our copy of an entity that another zone owns."""

    def __init__(self, entity: Any, codec: GhostCodec, zone: int) -> None:
        self.entity, self.codec, self.zone = entity, codec, zone
        self.image = codec.take(entity)
        """What its owner has, or soon will. Any difference from this is a write by game code."""
        self.received: Image | None = None
        """The last image that came, from which the next may have patches."""
        self.expires = math.inf
        """The tick at which it is dropped, unless there is news of it."""

    def show(self, image: Image, names: IdResolver) -> None:
        try:
            self.codec.show(self.entity, image, names)
        finally:
            self.image = self.codec.take(self.entity)


def written_to(ghosts: dict[int, Ghost]) -> list[Ghost]:
    """The ghosts that game code has written to."""
    return [ghost for ghost in ghosts.values() if ghost.codec.take(ghost.entity) != ghost.image]
