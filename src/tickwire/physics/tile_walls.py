"""Walls that follow a `tw.Grid`.

Nothing is built from the grid, so a tile that is dug, predicted or rolled back needs no more work.
Each step reads the cells under a body, and joins the solid ones into boxes. A body that slid over
separate tiles would catch on the edges between them.
"""

import math
from typing import Any

from tickwire.game.grid_walls import GridSource
from tickwire.physics.body_copy import Bounds


class TileWalls:
    """The solid cells of a grid in one copy of the game, for the length of one step."""

    def __init__(self, source: GridSource, game: Any) -> None:
        self._cells, _ = source.read_from(game)
        self._cells.refresh()
        kind = source.checked_kind(game._tw_shape)
        self._size, (self._columns, self._rows) = kind.cell or 1.0, kind.layout.sizes

    def boxes(self, bounds: Bounds) -> list[Bounds]:
        """Boxes that cover the solid cells which meet these bounds."""
        left, right, low, high = bounds
        columns = self._span(left, right, self._columns)
        boxes: list[list[int]] = []
        above: dict[tuple[int, int], list[int]] = {}
        for y in self._span(low, high, self._rows):
            row = {}
            for run in self._runs(columns, y):
                if (box := above.get(run)) is None:
                    boxes.append(box := [*run, y, y])
                box[3], row[run] = y + 1, box
            above = row
        size = self._size
        return [(a * size, b * size, c * size, d * size) for a, b, c, d in boxes]

    def _span(self, least: float, most: float, count: int) -> range:
        first, last = math.floor(least / self._size), math.floor(most / self._size)
        return range(max(first, 0), min(last + 1, count))

    def _runs(self, columns: range, y: int) -> list[tuple[int, int]]:
        """The first column of each unbroken run of solid cells, and the column after its last."""
        runs: list[tuple[int, int]] = []
        for x in columns:
            if (x, y) in self._cells:
                start = runs.pop()[0] if runs and runs[-1][1] == x else x
                runs.append((start, x + 1))
        return runs
