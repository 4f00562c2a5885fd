"""Moves an entity smoothly between a client's two timelines.

What is predicted is drawn ahead of the server, and the rest behind it. An entity that starts or
stops being predicted would jump by all that it moves in the time between. That is spread over twice
that time, so that it seems to hurry or to slow down, and never to go backward.
"""

from collections.abc import Callable
from typing import NamedTuple

from tickwire.client.error_smoothing import FADE_SECONDS, ErrorSmoother, smoothstep
from tickwire.codec.lanes import Layout, State
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import OWNER, TELEPORTS, spliced
from tickwire.replication.snapshot_receiver import SnapshotReceiver

Overrides = dict[tuple[int, int], State | None]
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
        self._last: Overrides = {}
        self._earlier = self._last
        """What prediction gave on the last frame, and on the one before."""
        self._blends: dict[tuple[int, int], Blend] = {}
        self._newest: dict[tuple[int, int], _Newest] = {}
        """The fields that do not glide stay as these have them, and do not go back in time."""
        self._now = self._time = self._seconds = 0.0

    def begin_frame(self, now: float, time: float, gap: float) -> None:
        """The view is at the tick `time`, and prediction is `gap` seconds ahead of it."""
        self._now, self._time, self._seconds = now, time, max(2 * gap, FADE_SECONDS)
        if self._blends:
            self._blends = {key: it for key, it in self._blends.items() if not it.is_over(now)}
        if self._newest:
            self._newest = {key: it for key, it in self._newest.items() if it.tick > time}

    def take(
        self,
        predicted: Overrides,
        receiver: SnapshotReceiver,
        interpolated: Callable[[int, int], State | None],
    ) -> Overrides:
        """Take this frame's predicted states, and return them as they are to be drawn.

        `interpolated` is given a type and an id, and says how that would be drawn in the past.
        """
        if predicted.keys() != self._last.keys():
            for type, id in predicted.keys() - self._last.keys():
                self._start(type, id, predicted[type, id], interpolated(type, id))
            for type, id in self._last.keys() - predicted.keys():
                self._stop(type, id, receiver, interpolated(type, id))
        self._earlier, self._last = self._last, predicted
        if not self._blends:
            return predicted
        return predicted | {
            key: each.apply(state, self._now)
            for key, each in self._blends.items()
            if (state := predicted.get(key))
        }

    def _start(self, type: int, id: int, predicted: State | None, past: State | None) -> None:
        past = self._not_older(type, id, past)
        self._newest.pop((type, id), None)
        if predicted and past:
            self.blend(type, id, past, predicted)

    def _stop(self, type: int, id: int, receiver: SnapshotReceiver, past: State | None) -> None:
        last, layout = self._last[type, id], self._shapes[type].layout
        if not last:
            return
        if (track := receiver.tracks[type].get(id)) and track.states[-1]:
            self._newest[type, id] = _Newest(track.ticks[-1], layout.dequantise(track.states[-1]))
        if past := self._not_older(type, id, past):
            self.blend(type, id, _continued(layout, self._earlier.get((type, id)), last), past)

    def blend(self, type: int, id: int, before: State, after: State) -> None:
        """Go on drawing an entity as if its state `before` had not just become `after`."""
        blend = self._blends.setdefault((type, id), Blend(self._shapes[type].layout))
        blend.begin(before, after, self._now, self._seconds)

    def cancel(self, type: int, id: int) -> None:
        self._blends.pop((type, id), None)

    def _not_older(self, type: int, id: int, past: State | None) -> State | None:
        if (newest := self._newest.get((type, id))) is None:
            return past
        if not past or past[TELEPORTS] != newest.state[TELEPORTS]:
            return newest.state
        return spliced(past, newest.state, [OWNER, *self._shapes[type].stepped_lanes])

    def adjusted(self) -> list[tuple[int, int]]:
        """The types and ids of the entities whose states `adjust` may change."""
        return [*self._blends, *self._newest]

    def adjust(self, type: int, states: dict[int, State], ids: set[int]) -> None:
        """Apply the blends to the interpolated states of one type's entities with these ids."""
        for id in ids if self._blends or self._newest else ():
            key = type, id
            if key not in self._last and (state := self._not_older(type, id, states.get(id))):
                states[id] = state
            if key in self._blends and id in states:
                states[id] = self._blends[key].apply(states[id], self._now)


def _continued(layout: Layout, earlier: State | None, last: State) -> State:
    """Where the next frame would have drawn an entity, after it was drawn in these two states."""
    if not earlier or earlier[TELEPORTS] != last[TELEPORTS]:
        return last
    return layout.displace(last, layout.error(last, earlier), 1.0)
