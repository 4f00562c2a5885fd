# cython: wraparound=False, boundscheck=False
"""A spatial index that answers one question: who has come within a radius, or left it?

It works from movement. Every point, and every observer, knows where it is and where it was one
*round* (one snapshot) ago, and a pair is reported only if its distance has crossed the radius. So
an observer keeps no list of what it sees. Cells well inside its radius are skipped, and so are
cells in which nothing moved, if the observer did not move either.

Space is folded onto a fixed table of cells. Far places that share a cell cost a little time, and
change no answer.
"""

from array import array
from typing import Any

from tickwire.codec import intrinsics

_FAR = 1e150
"""Where a point was before it was added. An observer that is not in use is at minus this."""
_X, _Y, _Z, _LAST_X, _LAST_Y, _LAST_Z, _ROW = range(7)
_MOST_CELLS, _ANY = 2.0**60, float("inf")


class GridObserver:
    """A position that a player sees from, in this round and in the last."""

    def __init__(self) -> None:
        self.x = self.y = self.z = self.last_x = self.last_y = self.last_z = -_FAR

    def move(self, x: float, y: float, z: float) -> None:
        self.last_x, self.last_y, self.last_z = self.x, self.y, self.z
        self.x, self.y, self.z = x, y, z

    def deactivate(self) -> None:
        self.move(-_FAR, -_FAR, -_FAR)


class GridPoint:
    """An item's entry in one grid. `other` links to its entry in the next, if it is in several."""

    def __init__(self, item: Any, grid: "SpatialGrid", other: "GridPoint | None") -> None:
        self.item = item
        self.grid = grid
        self.other = other
        self.cell: GridCell | None = None
        self.slot = 0


class PointRows:
    """A list of points, with their coordinates side by side in one array."""

    def __init__(self) -> None:
        self.points: list[GridPoint] = []
        self.count = 0
        self.values = array("d", [0.0]) * (4 * _ROW)

    def add(self, point: GridPoint, source: "PointRows", slot: int) -> None:
        """Append a point, copying its coordinates from that slot of `source`."""
        if (self.count + 1) * _ROW > len(self.values):
            larger = array("d", [0.0]) * (2 * len(self.values))
            larger[: len(self.values)] = self.values
            self.values = larger
        for at in range(_ROW):
            self.values[self.count * _ROW + at] = source.values[slot * _ROW + at]
        self.points.append(point)
        self.count += 1


class GridCell(PointRows):
    """The points that are in one cell of a grid."""

    def __init__(self, key: int) -> None:
        super().__init__()
        self.key = key
        self.transfers = PointRows()
        """The points that entered or left the cell in this round."""
        self.dirty = self.has_transfers = False
        self.travel = 0.0
        """The farthest that a point has moved within the cell in this round."""


class SpatialGrid:
    """Finds the points that have come within `inner` of an observer, or gone beyond `outer`.

    Distances are measured along only the given `axes`.
    """

    def __init__(self, inner: float, outer: float, axes: list[str], bits: int = 14) -> None:
        """The table has at least two to the power of `bits` cells."""
        self._inner, self._outer = inner, outer
        self._x, self._y, self._z = "x" in axes, "y" in axes, "z" in axes
        # Finer cells fit the radius better, but in 3D there would be too many to look at.
        self._size = outer if len(axes) == 3 else outer / 2
        self._bits = (bits + len(axes) - 1) // len(axes)
        self._cells: list[GridCell | None] = [None] * (1 << self._bits * len(axes))
        self._dirty: list[GridCell] = []
        self._unplaced = GridCell(-1)
        """Stands in as the old cell of a point that is being added."""

    def begin_round(self) -> None:
        for cell in self._dirty:
            intrinsics.prefetch_floats(cell.values, cell.count * _ROW)
            for slot in range(cell.count):
                row = slot * _ROW
                cell.values[row + _LAST_X] = cell.values[row + _X]
                cell.values[row + _LAST_Y] = cell.values[row + _Y]
                cell.values[row + _LAST_Z] = cell.values[row + _Z]
            if cell.has_transfers:
                cell.transfers.points, cell.transfers.count = [], 0
            cell.dirty = cell.has_transfers = False
            cell.travel = 0.0
            if not cell.count:
                self._cells[cell.key] = None
        self._dirty = []

    def place(self, point: GridPoint, x: float, y: float, z: float) -> int:
        """Add or move a point, at most once a round."""
        old = point.cell
        if old is None:
            old = self._unplaced
            old.values[_LAST_X] = old.values[_LAST_Y] = old.values[_LAST_Z] = _FAR
        row, x, y, z = point.slot * _ROW, x * self._x, y * self._y, z * self._z
        dx, dy = x - old.values[row + _LAST_X], y - old.values[row + _LAST_Y]
        travel = self._length(dx, dy, z - old.values[row + _LAST_Z])
        if not travel:
            return 0
        old.values[row + _X], old.values[row + _Y], old.values[row + _Z] = x, y, z
        key = self._key(self._index(x), self._index(y), self._index(z))
        if key == old.key and travel < 3 * self._size:
            old.travel = max(old.travel, travel)
            return self._mark_dirty(old)
        return self._transfer(point, old, key)

    def _transfer(self, point: GridPoint, old: GridCell, key: int) -> int:
        new = self._cells[key]
        if new is None:
            new = self._cells[key] = GridCell(key)
        self._mark_dirty(new)
        new.transfers.add(point, old, point.slot)
        new.has_transfers = True
        if old is not self._unplaced:
            old.transfers.add(point, old, point.slot)
            old.has_transfers = True
            self.remove(point)
        point.cell, point.slot = new, new.count
        new.add(point, new.transfers, new.transfers.count - 1)
        return 0

    def remove(self, point: GridPoint) -> None:
        cell, point.cell = point.cell, None
        assert cell is not None
        self._mark_dirty(cell)
        last, cell.count = cell.points.pop(), cell.count - 1
        if last is not point:
            cell.points[point.slot], last.slot = last, point.slot
            for at in range(_ROW):
                cell.values[point.slot * _ROW + at] = cell.values[cell.count * _ROW + at]

    def reaches(
        self, observer: GridObserver, x: float, y: float, z: float, was_visible: bool
    ) -> bool:
        radius = self._outer if was_visible else self._inner
        return self._square(x - observer.x, y - observer.y, z - observer.z) <= radius * radius

    def order_of(self, observer: GridObserver) -> float:
        """A sort key that puts near observers together, in strips as wide as a view."""
        i, j, k = self._index(observer.x), self._index(observer.y), self._index(observer.z)
        return float(self._key(i >> 2, j, k >> 2) if self._y else self._key(i >> 2, j, k))

    def crossings(self, observer: GridObserver, found: list[Any]) -> None:
        """Append the items that have come in or left in this round, some perhaps twice."""
        x, y, z = observer.x, observer.y, observer.z
        last_x, last_y, last_z = observer.last_x, observer.last_y, observer.last_z
        travel = self._length(x - last_x, y - last_y, z - last_z)
        if travel >= self._size:  # After a shorter move, one wider scan covers both places.
            self._scan(observer, last_x, last_y, last_z, travel, found)
        self._scan(observer, x, y, z, travel, found)

    def around(self, observer: GridObserver, found: list[Any]) -> None:
        """Append every item within the outer radius."""
        self._scan(observer, observer.x, observer.y, observer.z, -1.0, found)

    def _scan(
        self, observer: GridObserver, x: float, y: float, z: float, travel: float, found: list[Any]
    ) -> None:
        """Visit the cells within the radius of a place. A negative `travel` asks for all items."""
        reach = self._outer + travel if 0 <= travel < self._size else self._outer
        inside = max(self._inner - travel, 0.0)
        x, y, z = x * self._x, y * self._y, z * self._z
        first_j, last_j = self._index(y - reach * self._y), self._index(y + reach * self._y)
        first_k, last_k = self._index(z - reach * self._z), self._index(z + reach * self._z)
        # These are the squared distances to the nearest and farthest parts of a cell, axis by axis.
        for k in range(first_k, last_k + 1):
            near_z, far_z = self._z * self._nearest(k, z), self._z * self._farthest(k, z)
            for i in range(self._index(x - reach * self._x), self._index(x + reach * self._x) + 1):
                near = near_z + self._x * self._nearest(i, x)
                far = far_z + self._x * self._farthest(i, x)
                for j in range(first_j, last_j + 1):
                    if near + self._y * self._nearest(j, y) > reach * reach:
                        continue
                    cell = self._cells[self._key(i, j, k)]
                    if cell is not None and travel < 0:
                        self._find_within(observer, cell, found)
                    elif cell is not None and (travel or cell.dirty):
                        if cell.has_transfers:
                            self._find_crossings(observer, cell.transfers, _FAR, found)
                        if far + self._y * self._farthest(j, y) >= inside * inside:
                            self._find_crossings(observer, cell, travel + cell.travel, found)

    def _nearest(self, index: int, coordinate: float) -> float:
        """The squared distance along one axis to the nearest part of a cell, less some rounding."""
        gap = max(abs((index + 0.5) * self._size - coordinate) - 0.501 * self._size, 0.0)
        return gap * gap

    def _farthest(self, index: int, coordinate: float) -> float:
        gap = abs((index + 0.5) * self._size - coordinate) + 0.501 * self._size
        return gap * gap

    def _find_within(self, observer: GridObserver, rows: PointRows, found: list[Any]) -> int:
        for slot in range(rows.count):
            row = slot * _ROW
            x, y, z = rows.values[row + _X], rows.values[row + _Y], rows.values[row + _Z]
            if self.reaches(observer, x, y, z, True):
                point = rows.points[slot]
                found.append(point.item)
        return 0

    def _find_crossings(
        self, observer: GridObserver, rows: PointRows, travel: float, found: list[Any]
    ) -> int:
        """No distance has changed by more than `travel`, so only those near the radius can have
        crossed it.
        """
        intrinsics.prefetch_floats(rows.values, rows.count * _ROW)
        least, most = 0.999 * max(self._inner - travel, 0.0), 1.001 * (self._outer + travel)
        least, most = least * least, most * most if travel < _FAR else _ANY
        x, y, z = observer.x * self._x, observer.y * self._y, observer.z * self._z
        for slot in range(rows.count):
            row = slot * _ROW
            dx, dy, dz = (
                rows.values[row + _X] - x,
                rows.values[row + _Y] - y,
                rows.values[row + _Z] - z,
            )
            now = dx * dx + dy * dy + dz * dz
            if (least <= now) & (now <= most) and self._has_crossed(observer, rows, row, now):
                point = rows.points[slot]
                found.append(point.item)
        return 0

    def _has_crossed(self, observer: GridObserver, rows: PointRows, row: int, now: float) -> bool:
        """`now` is the point's squared distance in this round."""
        inner, outer = self._inner * self._inner, self._outer * self._outer
        x, y, z = rows.values[row + _LAST_X], rows.values[row + _LAST_Y], rows.values[row + _LAST_Z]
        before = self._square(x - observer.last_x, y - observer.last_y, z - observer.last_z)
        # With & and |, since a branch on each half could not be predicted.
        return ((now <= inner) & (before > inner)) | ((now > outer) & (before <= outer))

    def _square(self, dx: float, dy: float, dz: float) -> float:
        return self._x * dx * dx + self._y * dy * dy + self._z * dz * dz

    def _length(self, dx: float, dy: float, dz: float) -> float:
        """The Manhattan length, which is cheap and never less than the true one."""
        return self._x * abs(dx) + self._y * abs(dy) + self._z * abs(dz)

    def _index(self, coordinate: float) -> int:
        cells = min(max(coordinate / self._size, -_MOST_CELLS), _MOST_CELLS)
        index = int(cells)
        return index - (index > cells)

    def _key(self, i: int, j: int, k: int) -> int:
        mask = (1 << self._bits) - 1
        key = i & mask if self._x else 0
        key = key << self._bits | k & mask if self._z else key
        return key << self._bits | j & mask if self._y else key

    def _mark_dirty(self, cell: GridCell) -> int:
        if not cell.dirty:
            cell.dirty = True
            self._dirty.append(cell)
        return 0
