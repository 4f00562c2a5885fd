# cython: wraparound=False
"""A spatial index that answers one question: who has come within a radius, or left it?

It works from movement. Every point, and every eye, knows where it is and where it was one round
ago, and a pair is reported only if its distance has crossed the radius. So an eye keeps no list of
what it sees, cells well inside its radius need no look, and a still eye never meets a still point.
"""

from typing import Any

FAR = 1e150
"""Where a point was before it was added. An eye is at minus this before it opens."""
_KEY_BITS = 20
"""A cell's key has this many bits an axis. Cells that share a key share a list, to no harm."""
_MOST_CELLS = 2.0**60


class Point:
    def __init__(self, item: Any, nowhere: float) -> None:
        self.item = item
        self.x = self.y = self.z = self.last_x = self.last_y = self.last_z = nowhere
        self.cell: Cell | None = None
        self.slot = 0

    def move(self, x: float, y: float, z: float) -> None:
        self.last_x, self.last_y, self.last_z = self.x, self.y, self.z
        self.x, self.y, self.z = x, y, z


class Cell:
    def __init__(self, key: int) -> None:
        self.key = key
        self.points: list[Point] = []
        self.moved: list[Point] = []
        """Those that moved within it in this round."""
        self.traffic: list[Point] = []
        """Those that came or went in this round."""
        self.used = False


class Grid:
    """A point comes in at `inner`, and leaves past `outer`. Distances count only these `axes`."""

    def __init__(self, inner: float, outer: float, axes: list[str]) -> None:
        self._inner, self._outer = inner, outer
        self._x, self._y, self._z = "x" in axes, "y" in axes, "z" in axes
        # Finer cells fit the radius better, but in 3D there would be too many to look up.
        self._size = outer if len(axes) == 3 else outer / 2
        self._cells: dict[int, Cell] = {}
        self._used: list[Cell] = []

    def begin_round(self) -> None:
        for cell in self._used:
            for points in (cell.moved, cell.traffic):
                for point in points:
                    point.move(point.x, point.y, point.z)
                del points[:]
            cell.used = False
            if not cell.points:
                del self._cells[cell.key]
        self._used = []

    def place(self, point: Point, x: float, y: float, z: float) -> None:
        """Add or move a point, at most once a round."""
        if x == point.x and y == point.y and z == point.z:
            return
        point.move(x, y, z)
        key, cell = _key(self._index(x), self._index(y), self._index(z)), point.cell
        if cell is not None:
            self._use(cell)
            if cell.key == key and self._travel(point) < 2 * self._size:
                cell.moved.append(point)
                return
            cell.traffic.append(point)
            self.remove(point)
        cell = self._cells.get(key)
        if cell is None:
            cell = self._cells[key] = Cell(key)
        self._use(cell)
        point.cell, point.slot = cell, len(cell.points)
        cell.points.append(point)
        cell.traffic.append(point)

    def remove(self, point: Point) -> None:
        cell = point.cell
        assert cell is not None
        self._use(cell)
        last = cell.points.pop()
        if last is not point:
            cell.points[point.slot], last.slot = last, point.slot
        point.cell = None

    def reaches(self, eye: Point, x: float, y: float, z: float, held: bool) -> bool:
        radius = self._outer if held else self._inner
        return self._square(x - eye.x, y - eye.y, z - eye.z) <= radius * radius

    def crossings(self, eye: Point, found: list[Any]) -> None:
        """Append the items that have come in or left in this round, some perhaps twice."""
        travel = self._travel(eye)
        if travel < self._size:
            self._scan(eye, eye.x, eye.y, eye.z, self._outer + travel, travel, False, found)
        else:
            self._scan(eye, eye.last_x, eye.last_y, eye.last_z, self._outer, travel, False, found)
            self._scan(eye, eye.x, eye.y, eye.z, self._outer, travel, False, found)

    def around(self, eye: Point, found: list[Any]) -> None:
        """Append every item within the outer radius."""
        self._scan(eye, eye.x, eye.y, eye.z, self._outer, 0, True, found)

    def _scan(
        self,
        eye: Point,
        x: float,
        y: float,
        z: float,
        reach: float,
        travel: float,
        everything: bool,
        found: list[Any],
    ) -> None:
        """Visit the cells within `reach` of a place."""
        size, inside = self._size, max(self._inner - travel, 0.0)
        x, y, z = x * self._x, y * self._y, z * self._z
        for i in range(self._index(x - reach * self._x), self._index(x + reach * self._x) + 1):
            dx = abs((i + 0.5) * size - x)
            for j in range(self._index(y - reach * self._y), self._index(y + reach * self._y) + 1):
                dy = abs((j + 0.5) * size - y)
                first, last = self._index(z - reach * self._z), self._index(z + reach * self._z)
                for k in range(first, last + 1):
                    dz = abs((k + 0.5) * size - z)
                    if self._corner(dx, dy, dz, -size) > reach * reach:
                        continue
                    cell = self._cells.get(_key(i, j, k))
                    if cell is not None and everything:
                        self._gather(eye, cell.points, found)
                    elif cell is not None:
                        self._sift(eye, cell.traffic, found)
                        if self._corner(dx, dy, dz, size) >= inside * inside:
                            self._sift(eye, cell.points if travel else cell.moved, found)

    def _corner(self, dx: float, dy: float, dz: float, size: float) -> float:
        """From the offset of a cell's middle: its farthest part, or for `-size` its nearest."""
        half = size * 0.501  # with room for rounding
        return self._square(max(dx + half, 0.0), max(dy + half, 0.0), max(dz + half, 0.0))

    def _gather(self, eye: Point, points: list[Point], found: list[Any]) -> None:
        for point in points:
            if self.reaches(eye, point.x, point.y, point.z, True):
                found.append(point.item)

    def _sift(self, eye: Point, points: list[Point], found: list[Any]) -> None:
        inner, outer = self._inner * self._inner, self._outer * self._outer
        for point in points:
            now = self._square(point.x - eye.x, point.y - eye.y, point.z - eye.z)
            before = self._square(
                point.last_x - eye.last_x, point.last_y - eye.last_y, point.last_z - eye.last_z
            )
            # With & and |, since a branch on each half could not be predicted.
            if ((now <= inner) & (before > inner)) | ((now > outer) & (before <= outer)):
                found.append(point.item)

    def _square(self, dx: float, dy: float, dz: float) -> float:
        return self._x * dx * dx + self._y * dy * dy + self._z * dz * dz

    def _travel(self, point: Point) -> float:
        """No less than how far it moved."""
        dx, dy, dz = point.x - point.last_x, point.y - point.last_y, point.z - point.last_z
        return self._x * abs(dx) + self._y * abs(dy) + self._z * abs(dz)

    def _index(self, coordinate: float) -> int:
        cells = min(max(coordinate / self._size, -_MOST_CELLS), _MOST_CELLS)
        index = int(cells)
        return index - (index > cells)

    def _use(self, cell: Cell) -> None:
        if not cell.used:
            cell.used = True
            self._used.append(cell)


def _key(i: int, j: int, k: int) -> int:
    mask = (1 << _KEY_BITS) - 1
    return (i & mask) | (j & mask) << _KEY_BITS | (k & mask) << 2 * _KEY_BITS
