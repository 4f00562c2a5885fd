# cython: wraparound=False, boundscheck=False
"""Which entities go first when a snapshot has no room for all that are due.

This is a priority accumulator. Each due entity gains priority at every snapshot, and loses it when
it is sent. So each is sent at a rate in proportion to its gain, and as that grows while it waits,
none waits for long. Distance is measured against the average of those due, so it needs no unit.
"""

from operator import attrgetter

from tickwire.game import handles
from tickwire.game.history import NEVER
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.entity_feed import EntityFeed

_NEVER = NEVER
_PRIORITY = attrgetter("priority")
_NEAR = 0.01
"""The gain stops rising at a squared distance of about this share of the mean."""
_AGEING = 0.5
"""What a second of waiting adds to the gain, where the average distance gives 1."""
_ARRIVING = 8.0
"""The gain's factor for a spawn or a despawn that is news, or for a state that a call awaits."""
_REPEATING = 0.125
"""The gain's factor for a state that has been sent already, and has most likely arrived."""


def pick(
    feeds: list[EntityFeed], room: float, observers: list[GridObserver], tick: int, dt: float
) -> None:
    """Of the feeds that are due, leave only those that fit in `room` bytes, and at least one."""
    due = [feed for feed in feeds if feed.due]
    squares = [_squared_distance(feed.source, observers) for feed in due]
    mean = sum(squares) / len(squares) or 1.0
    for index in range(len(due)):
        feed, square = due[index], squares[index]
        gain = handles.importance_of(feed.source.entity) or feed.source.reading.importance
        if feed.sent_at >= (feed.changed if feed.gone == _NEVER else feed.gone):
            gain *= _REPEATING
        elif feed.acked < 0 or feed.gone != _NEVER or feed.pinned_at > feed.sent_at:
            gain = max(gain, 1.0) * _ARRIVING
        waited = (tick - max(feed.sent_at, feed.opened)) * dt
        feed.priority += gain * (1 / (_NEAR + square / mean) + _AGEING * waited)
    due.sort(key=_PRIORITY, reverse=True)
    for index in range(len(due)):
        feed = due[index]
        room -= feed.cost
        feed.due = index == 0 or room >= 0


def _squared_distance(source: CapturedEntity, observers: list[GridObserver]) -> float:
    """The squared distance to the nearest observer. An entity with no position counts as near."""
    nearest = -1.0
    if source.reading.has_position:
        for observer in observers:
            dx, dy, dz = source.x - observer.x, source.y - observer.y, source.z - observer.z
            square = dx * dx + dy * dy + dz * dz
            nearest = square if nearest < 0 else min(nearest, square)
    return min(max(nearest, 0.0), 1e200)
