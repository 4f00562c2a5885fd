"""Seeing across the place where the ends of a coordinate with `wrap` meet.

Distances are measured in a straight line. So an observer whose position wraps also sees from its
*images*: the same place, shifted by the wrap's length to beyond the farther end.
"""

from typing import Any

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
            found.append(("xyz".index(axis), low + lane.turn / 2, lane.turn))
    return found


def images_of(place: Place, wraps: Wraps) -> list[Any]:
    places = [place]
    for at, middle, length in wraps:
        shifted = place[at] + (length if place[at] < middle else -length)
        places += [(*each[:at], shifted, *each[at + 1 :]) for each in places]  # type: ignore[misc]
    return places[1:]
