"""Which node runs which zone, and where the borders are. Each node decides for its own."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tickwire.game.schema.zoning import Area, Zones

_OPEN_TO_ALL_AFTER = 1.5
"""For this many seconds, only the node that has the fewest zones may take a free one."""
_SETTLING = 2.0
"""A zone stays on a node for at least this long before it is moved to balance the load."""

Rows = Sequence[Any]
"""Rows of the table `zones` or `world_nodes`."""


class BorderChange(NamedTuple):
    """The ids of the zones to retire, and the areas of those that replace them."""

    old: list[int]
    new: list[Area]


def area_of(row: Any) -> Area:
    edges = zip(row.area, Area(), strict=True)
    return Area(*(far if edge is None else edge for edge, far in edges))


def _joined(one: Area, other: Area) -> Area | None:
    """The two areas as one, or None unless they share a whole edge."""
    one, other = sorted((one, other))
    if one.right == other.left and (one.low, one.high) == (other.low, other.high):
        return one._replace(right=other.right)
    if one.high == other.low and (one.left, one.right) == (other.left, other.right):
        return one._replace(high=other.high)
    return None


class ZonePlanner:
    """Decides which zones a node takes, splits, merges or gives away. It does no I/O."""

    def __init__(self, zoning: Zones, conditions: Sequence[object], node: str) -> None:
        self._zoning, self._node = zoning, node
        _, self._least_width = zoning.distances(conditions)

    def cut(self, area: Area, places: list[tuple[float, float]]) -> list[Any] | None:
        """For a crowded zone, an axis and where on it to split. None if that would leave too thin
        a part, or if the crowd is so close that each half would have ghosts of all the other.
        """
        if len(places) <= self._zoning.crowd:
            return None
        options = []
        for axis, values in enumerate(zip(*places, strict=True)):
            least, most = area[axis] + self._least_width, area[axis + 2] - self._least_width
            at = min(max(statistics.median(values), least), most)
            parted = min(sum(value < at for value in values), sum(value >= at for value in values))
            spread = max(values) - min(values)
            if least <= most and parted and spread > self._least_width:
                options.append((spread, axis, at))
        return list(max(options)[1:]) if options else None

    def has_work(self, rows: Rows, nodes: Rows, now: float) -> bool:
        if any(row.node and row.expires < now for row in rows):
            return True
        return bool(self.take(rows, nodes, now) or self.redraw(rows, nodes, now))

    def _counts(self, rows: Rows, nodes: Rows) -> dict[str, int]:
        held = Counter(row.node for row in rows if not row.retired)
        return {node.id: held[node.id] for node in nodes if not node.draining}

    def take(self, rows: Rows, nodes: Rows, now: float) -> list[int]:
        counts, me, taken = self._counts(rows, nodes), self._node, []
        for row in rows if me in counts else ():
            is_ours = counts[me] <= min(counts.values()) or now - row.since > _OPEN_TO_ALL_AFTER
            if not (row.node or row.retired) and is_ours:
                taken.append(row.id)
                counts[me] += 1
        return taken

    def redraw(self, rows: Rows, nodes: Rows, now: float) -> BorderChange | None:
        """The next split, merge or move. To move a zone, a new one replaces it by handoffs."""
        counts, me, zoning = self._counts(rows, nodes), self._node, self._zoning
        live = [row for row in rows if not row.retired]
        ours = [row for row in live if row.node == me and row.is_founded]
        if not counts or not ours:
            return None
        if me not in counts:
            return BorderChange([ours[0].id], [area_of(ours[0])])
        if not all(row.node for row in live):
            return None
        settled = [row for row in live if now - row.since > zoning.patience and row.is_founded]
        for row in (row for row in ours if row in settled):
            area = area_of(row)
            if row.cut:
                axis, at = row.cut
                lower, upper = list(area), list(area)
                lower[axis + 2] = upper[axis] = at
                return BorderChange([row.id], [Area(*lower), Area(*upper)])
            for other in settled:
                is_quiet = other.root == row.root and row.players + other.players < zoning.crowd / 2
                if is_quiet and other is not row and (both := _joined(area, area_of(other))):
                    return BorderChange([row.id, other.id], [both])
        lightest = min(ours, key=lambda row: row.players)
        if counts[me] > min(counts.values()) + 1 and now - lightest.since > _SETTLING:
            return BorderChange([lightest.id], [area_of(lightest)])
        return None
