"""Seeing across the place where the ends of a coordinate with `wrap` meet.

Distances are measured in a straight line. So an observer whose position wraps also sees from its
*images*: the same place, shifted by the wrap's length to beyond the farther end.
"""

from collections.abc import Iterable
from typing import Any

from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.shape import ClassShape

Place = tuple[float, float, float]
Wraps = list[tuple[int, float, float]]
"""For each coordinate that wraps: its index in a place, the middle of its range, and its length."""


def wraps_of(shape: ClassShape) -> Wraps:
    found = []
    for axis, name in shape.position.items():
        lane: Any = shape.by_name[name].kind.lanes[0]
        if lane.wraps:
            low = lane.low if lane.real else lane.least
            found.append((POSITION.index(axis), low + lane.turn / 2, lane.turn))
    return found


def common_wraps(all_wraps: Iterable[Wraps]) -> Wraps:
    """The wraps for a point, which has no type: those on which the types that wrap agree."""
    found = {wrap for wraps in all_wraps for wrap in wraps}
    axes = [at for at, _, _ in found]
    return sorted(wrap for wrap in found if axes.count(wrap[0]) == 1)


def images_of(place: Place, wraps: Wraps) -> list[Any]:
    """The place may be out of range, as a camera that has scrolled past an end is."""
    places: list[Any] = [place]
    for at, middle, length in wraps:
        inside = place[at] - (place[at] - middle + length / 2) // length * length
        shifted = {inside, inside + (length if inside < middle else -length)} - {place[at]}
        places += [(*each[:at], to, *each[at + 1 :]) for each in places for to in sorted(shifted)]
    return places[1:]
