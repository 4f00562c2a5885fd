"""The game's grids that have a `cell`, and so are maps of the whole world.

A zone owns the cells whose lower corners are in its area, and has copies of the others. It keeps
those that are within its reach up to date. As with a ghost, a write to a copy is sent to its owner,
unless the game's `step` made it. A zone that is retired hands its cells to those in its place.
"""

import base64
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tickwire.cluster.zones.zone_channel import ZoneChannel
from tickwire.cluster.zones.zone_map import ZoneAssignment, ZoneMap
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.codec.buffers import Malformed
from tickwire.game.json_values import whole
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.zoning import Area

_Cell = tuple[int, ...]
_Box = list[range]


class _Map:
    """One such grid, and the writes to it that have yet to be sent."""

    def __init__(self, store: ZoneStore, name: str, kind: GridKind, area: Area) -> None:
        self.name, self.kind, self._game = name, kind, store.game
        self.own = self.box(area)
        self.unsent: dict[_Cell, Any] = {}
        self.noted = self.grid.rope()

    @property
    def grid(self) -> Any:
        return getattr(self._game, self.name)

    def box(self, area: Area) -> _Box:
        """A grid in two dimensions lies along the zones' axes."""
        sizes, axes, cell = self.kind.layout.sizes, self._game.zones.axes, self.kind.cell or 1
        box = [range(size) for size in sizes]
        for at, axis in enumerate(map(POSITION.index, axes) if len(sizes) == 3 else range(2)):
            edges = (min(max(edge / cell, 0), sizes[axis]) for edge in area[at::2])
            box[axis] = range(*map(math.ceil, edges))
        return box

    def note_writes(self, is_step: bool) -> None:
        grid, kind = self.grid, self.kind
        if (rope := grid.rope()) is self.noted:
            return
        for at in kind.changed_cells(self.noted, rope):
            if is_step and not _is_inside(at, self.own):
                grid.put(at, kind.number_in(self.noted, at))
            else:
                self.unsent[at] = kind.number_in(rope, at)
        self.noted = grid.rope()


def _is_inside(at: _Cell, box: _Box) -> bool:
    return all(map(range.__contains__, box, at))


class GridMirror:
    """Sends a zone's part of each map to the zones near it, and takes in theirs."""

    def __init__(self, store: ZoneStore, zone: ZoneAssignment, reach: float) -> None:
        self._store, self._zone, self._reach = store, zone, reach
        self._maps: dict[str, _Map] = {}

    def start(self) -> None:
        """Call once the game has been started, or loaded."""
        self._maps = {
            name: _Map(self._store, name, field.kind, self._zone.area)
            for name, field in self._store.tables[0].shape.declared.items()
            if isinstance(field.kind, GridKind) and field.kind.cell
        }

    def note_writes(self, *, is_step: bool = False) -> None:
        for each in self._maps.values():
            self._store.role.guard.run(each.note_writes, is_step)

    def is_awaited(self, zone_map: ZoneMap, channels: dict[int, ZoneChannel]) -> bool:
        """Whether a zone that takes this one's place has yet to be sent its cells."""
        return bool(self._maps) and any(
            id not in channels or not channels[id].has_cells
            for id, zone in zone_map.assignments.items()
            if id > self._zone.id and zone.area.meets(self._zone.area)
        )

    def write(
        self,
        zone_map: ZoneMap,
        neighbours: list[ZoneChannel],
        channel: Callable[[ZoneAssignment], ZoneChannel],
    ) -> None:
        if not self._maps:
            return
        self.note_writes()
        others = [zone for id, zone in zone_map.assignments.items() if id != self._zone.id]
        # Until the zones whose place it takes have stopped, it may not have all of its own cells.
        if not any(z.id < self._zone.id and z.area.meets(self._zone.area) for z in others):
            for other in (each for each in neighbours if not each.has_cells):
                other.unacked += [self._block(m, other.assignment) for m in self._maps.values()]
                other.has_cells = True
        for each in self._maps.values():
            for zone in (zone for zone in others if zone.node and each.unsent):
                theirs, known = each.box(zone.area), self._known_to(each, zone)
                cells = [
                    [at, number]
                    for at, number in each.unsent.items()
                    if _is_inside(at, known if _is_inside(at, each.own) else theirs)
                ]
                if cells:
                    channel(zone).offer({"kind": "cells", "grid": each.name, "cells": cells})
            each.unsent = {}

    def _known_to(self, each: _Map, zone: ZoneAssignment) -> _Box:
        return each.box(zone.area.grown(self._reach + (each.kind.cell or 0)))

    def _block(self, each: _Map, zone: ZoneAssignment) -> dict[str, Any]:
        """All of our cells that this zone should know."""
        pairs = zip(each.own, self._known_to(each, zone), strict=True)
        box = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs]
        cells = each.grid.array[tuple(slice(*span) for span in box)]
        block = base64.b64encode(zlib.compress(cells.tobytes(), 1)).decode()
        return {"kind": "cells", "grid": each.name, "box": box, "block": block}

    def take(self, item: dict[str, Any], sender: ZoneAssignment) -> None:
        """Raises one of `UNSOUND`."""
        self.note_writes()
        each = self._maps[item["grid"]]
        try:
            if "block" in item:
                self._take_block(each, item["box"], item["block"])
            for indexes, number in item.get("cells", ()):
                at = tuple(map(whole, indexes))
                each.grid[at] = each.kind.value_of(number)
                if _is_inside(at, each.own) and not sender.area.meets(self._zone.area):
                    each.unsent[at] = number
        finally:
            each.noted = each.grid.rope()

    def _take_block(self, each: _Map, box: Any, block: str) -> None:
        cells = each.grid.array[tuple(slice(whole(start), whole(stop)) for start, stop in box)]
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(block), cells.nbytes + 1)
        except zlib.error as error:
            raise Malformed(f"the cells of {each.kind.label} are damaged: {error}") from None
        cells[...] = np.frombuffer(data, cells.dtype).reshape(cells.shape)
