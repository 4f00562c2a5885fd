"""Moves an entity smoothly between a client's two timelines.

What is predicted is drawn ahead of the server, and the rest behind it. An entity that starts or
stops being predicted would jump by all that it moves in the time between. That is spread over twice
that time, so that it seems to hurry or to slow down, and never to go backward.
"""

from collections.abc import Callable, Sequence, Sized
from itertools import compress
from typing import NamedTuple

from tickwire.client.error_smoothing import FADE_SECONDS, ErrorSmoother, smoothstep
from tickwire.codec.lanes import Layout, State
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import OWNER, TELEPORTS, spliced
from tickwire.replication.snapshot_receiver import SnapshotReceiver

Overrides = list[dict[int, State | None]]
"""By type and id, the state that prediction gives an entity, or None if it hides it."""


class Blend(ErrorSmoother):
    """A fade of any length, which starts and ends gently."""

    def begin(self, before: State, after: State, now: float, seconds: float) -> None:
        if before != after:
            self.hide(before, after, now)
            self._seconds = seconds

    def weight(self, seconds: float) -> float:
        return smoothstep(1 - seconds / self._seconds)


class _Newest(NamedTuple):
    """The server's newest state of an entity when it ceased to be predicted, and its tick."""

    tick: int
    state: State


class TimelineBlends:
    """Notices the entities that change timeline, and adjusts the states that are drawn for them."""

    def __init__(self, schema: Schema) -> None:
        self._shapes = schema.shapes
        self._last: Overrides = [{} for _ in schema.shapes]
        self._earlier = self._last
        """What prediction gave on the last frame, and on the one before."""
        self._blends: list[dict[int, Blend]] = [{} for _ in schema.shapes]
        self._newest: list[dict[int, _Newest]] = [{} for _ in schema.shapes]
        """The fields that do not glide stay as these have them, and do not go back in time."""
        self._now = self._time = self._seconds = 0.0

    def begin_frame(self, now: float, time: float, gap: float) -> None:
        """The view is at the tick `time`, and prediction is `gap` seconds ahead of it."""
        self._now, self._time, self._seconds = now, time, max(2 * gap, FADE_SECONDS)
        for type in _types_in(self._blends, self._newest):
            blends, newest = self._blends[type], self._newest[type]
            for id in [id for id, blend in blends.items() if blend.is_over(now)]:
                del blends[id]
            for id in [id for id, each in newest.items() if each.tick <= time]:
                del newest[id]

    def take(
        self,
        predicted: Overrides,
        receiver: SnapshotReceiver,
        interpolated: Callable[[int, int], State | None],
    ) -> Overrides:
        """Take this frame's predicted states, and return them as they are to be drawn.

        `interpolated` is given a type and an id, and says how that would be drawn in the past.
        """
        for type in _types_in(predicted, self._last):
            new, old = predicted[type], self._last[type]
            if new.keys() != old.keys():
                for id in new.keys() - old.keys():
                    self._start(type, id, new[id], interpolated(type, id))
                for id in old.keys() - new.keys():
                    self._stop(type, id, receiver, interpolated(type, id))
        self._earlier, self._last = self._last, predicted
        drawn = predicted.copy()
        for type in _types_in(self._blends):
            new, blends = predicted[type], self._blends[type].items()
            drawn[type] = new | {
                id: each.apply(at, self._now) for id, each in blends if (at := new.get(id))
            }
        return drawn

    def _start(self, type: int, id: int, predicted: State | None, past: State | None) -> None:
        past = self._not_older(type, id, past)
        self._newest[type].pop(id, None)
        if predicted and past:
            self.blend(type, id, past, predicted)

    def _stop(self, type: int, id: int, receiver: SnapshotReceiver, past: State | None) -> None:
        last, layout = self._last[type][id], self._shapes[type].layout
        if not last:
            return
        if (track := receiver.tracks[type].get(id)) and track.states[-1]:
            self._newest[type][id] = _Newest(track.ticks[-1], layout.dequantise(track.states[-1]))
        if past := self._not_older(type, id, past):
            self.blend(type, id, _continued(layout, self._earlier[type].get(id), last), past)

    def blend(self, type: int, id: int, before: State, after: State) -> None:
        """Go on drawing an entity as if its state `before` had not just become `after`."""
        blend = self._blends[type].setdefault(id, Blend(self._shapes[type].layout))
        blend.begin(before, after, self._now, self._seconds)

    def cancel(self, type: int, id: int) -> None:
        self._blends[type].pop(id, None)

    def _not_older(self, type: int, id: int, past: State | None) -> State | None:
        if (newest := self._newest[type].get(id)) is None:
            return past
        if not past or past[TELEPORTS] != newest.state[TELEPORTS]:
            return newest.state
        return spliced(past, newest.state, [OWNER, *self._shapes[type].stepped_lanes])

    def adjusted(self) -> list[tuple[int, int]]:
        """The types and ids of the entities whose states `adjust` may change."""
        types = _types_in(self._blends, self._newest)
        return [(type, id) for type in types for id in (*self._blends[type], *self._newest[type])]

    def adjust(self, type: int, states: dict[int, State], ids: set[int]) -> None:
        """Apply the blends to the interpolated states of one type's entities with these ids."""
        for id in ids.intersection(self._newest[type]) if self._newest[type] else ():
            if id not in self._last[type] and (state := self._not_older(type, id, states.get(id))):
                states[id] = state
        for id, blend in self._blends[type].items():
            if id in states:
                states[id] = blend.apply(states[id], self._now)


def _types_in(*by_type: Sequence[Sized]) -> list[int]:
    """The types for which any of these lists has an entry."""
    return sorted({type for each in by_type for type in compress(range(len(each)), each)})


def _continued(layout: Layout, earlier: State | None, last: State) -> State:
    """Where the next frame would have drawn an entity, after it was drawn in these two states."""
    if not earlier or earlier[TELEPORTS] != last[TELEPORTS]:
        return last
    return layout.displace(last, layout.error(last, earlier), 1.0)
