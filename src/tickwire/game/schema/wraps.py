"""Positions with a `wrap`, whose ends meet at a *seam*.

Distances are measured in a straight line. So an observer whose position wraps also sees from its
*images*: the same place, shifted by the wrap's length to beyond the farther end.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tickwire.game.schema.fields import POSITION, Field

Place = tuple[float, float, float]


class Wrap(NamedTuple):
    """One coordinate that wraps."""

    at: int
    """Its index in a place."""
    low: float
    length: float

    def inside(self, value: float) -> float:
        """The same coordinate, within the range."""
        if not self.low <= value < self.low + self.length:
            value = self.low + (value - self.low) % self.length
        return value if value < self.low + self.length else self.low


Wraps = tuple[Wrap, ...]


def wraps_in(position: Mapping[str, str], fields: Mapping[str, Field]) -> Wraps:
    found = []
    for axis, name in position.items():
        if (lane := fields[name].kind.lanes[0]).wraps:
            low = float(getattr(lane, "low", lane.least))
            found.append(Wrap(POSITION.index(axis), low, lane.turn))
    return tuple(found)


def common_wraps(all_wraps: Iterable[Wraps]) -> Wraps:
    """The wraps for a point, which has no type: those on which the types that wrap agree."""
    found = {wrap for wraps in all_wraps for wrap in wraps}
    axes = [wrap.at for wrap in found]
    return tuple(sorted(wrap for wrap in found if axes.count(wrap.at) == 1))


def with_images(place: Place, wraps: Wraps) -> list[Place]:
    """The place may be out of range, as a camera that has scrolled past an end is."""
    places = [list(place)]
    for wrap in wraps:
        at, inside = wrap.at, wrap.inside(place[wrap.at])
        beyond = inside + wrap.length * (1 if inside < wrap.low + wrap.length / 2 else -1)
        shifted = sorted({inside, beyond} - {place[at]})
        places += [[*each[:at], to, *each[at + 1 :]] for each in places for to in shifted]
    return [(x, y, z) for x, y, z in places]
