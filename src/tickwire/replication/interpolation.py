"""From a track and a moment to the state that is drawn, for each kind of `motion`.

The result depends only on the states that the client had at that moment, which the moment itself
names. That is what lets the server draw the same thing later.
"""

from tickwire.codec.lanes import State
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.history import Track, ViewTime
from tickwire.game.schema.motion import DeadReckoning, Hermite
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import TELEPORTS
from tickwire.replication.dead_reckoning import ReckoningModel

_TELEPORTS = TELEPORTS
_BRIDGED_SENDS = 3
"""A gap from a lost packet is drawn across as soon as a later state has come. A longer one, from a
tight budget, is not: the server could not tell whether the client had that state yet.
"""


class LinearInterpolator:
    def __init__(self, schema: Schema, type: int, glide: bool = True) -> None:
        self._glides = schema.glides[type] if glide else []
        self._layout = schema.shapes[type].layout
        self._extrapolation = schema.shapes[type].motion.extrapolate / schema.dt
        self._longest_bridge = schema.ticks(_BRIDGED_SENDS / schema.send_rate)

    def all_drawn(
        self, tracks: dict[int, Track], skipped: dict[int, State | None], moment: ViewTime
    ) -> dict[int, State]:
        states = {}
        for id, track in tracks.items():
            if id not in skipped and (state := self.drawn(track, moment)) is not None:
                states[id] = state
        return states

    def drawn(self, track: Track, moment: ViewTime) -> State | None:
        """An exact state, or None if the entity is not there."""
        earlier = track.find(int(moment.time))
        later = earlier + 1
        while earlier >= 0 and _came_late(track, earlier, moment):
            earlier -= 1
        if earlier < 0 or not track.states[earlier]:
            return None
        while later < len(track.ticks) and _came_late(track, later, moment):
            later += 1
        first = track.ticks[earlier]
        reach = max(moment.after, first + self._longest_bridge)
        if later == len(track.ticks) or not track.states[later] or track.ticks[later] > reach:
            later = -1
        state = self._between(track, earlier, later, moment)
        return self._glided(track, earlier, moment.time, state) if self._glides else state

    def _glided(self, track: Track, index: int, time: float, state: State) -> State:
        """A field with a rate changes in steps. Each is spread over the period that follows it."""
        layout, widths = self._layout, self._glides
        newest = newer = layout.dequantise(track.states[index])
        unfinished = [0.0] * len(widths)
        while index > 0 and time - track.ticks[index] < max(widths):
            if not _joined(track.states[index - 1], track.states[index]):
                break
            if track.states[index - 1] != track.states[index]:
                older = layout.dequantise(track.states[index - 1])
                for at, step in enumerate(layout.error(older, newer)):
                    if time - track.ticks[index] < widths[at]:
                        unfinished[at] += step * (1 - (time - track.ticks[index]) / widths[at])
                newer = older
            index -= 1
        glided, items = layout.displace(newest, unfinished, 1.0), list(state)
        for at, width in zip(layout.reals, widths, strict=True):
            if width:
                items[at] = glided[at]
        return tuple(items)

    def _between(self, track: Track, earlier: int, later: int, moment: ViewTime) -> State:
        start = self._layout.dequantise(track.states[earlier])
        first = track.ticks[earlier]
        if moment.time > moment.after and first == moment.before:
            return self._beyond(track, earlier, start, moment.time - first)
        if later < 0 or moment.time == first or track.states[later] == track.states[earlier]:
            return start
        if not _joined(track.states[earlier], track.states[later]):
            return start
        fraction = (moment.time - first) / (track.ticks[later] - first)
        end = self._layout.dequantise(track.states[later])
        return self._curve(
            track, earlier, later, self._layout.blend(start, end, fraction, start), fraction
        )

    def _curve(
        self, track: Track, earlier: int, later: int, straight: State, fraction: float
    ) -> State:
        return straight

    def _beyond(self, track: Track, last: int, start: State, ticks: float) -> State:
        """Go on at the slower of the last two speeds, so that a single leap is not repeated."""
        newer, older = self._slopes(track, last - 1, last), self._slopes(track, last - 2, last - 1)
        if not (newer and older):
            return start
        speeds = [
            min(a, b, key=abs) if a * b > 0 else 0.0 for a, b in zip(newer, older, strict=True)
        ]
        return self._layout.displace(start, speeds, min(ticks, self._extrapolation))

    def _slopes(self, track: Track, earlier: int, later: int) -> list[float]:
        """Change a tick. Empty where there is no state, or a teleport."""
        if earlier < 0 or not _joined(track.states[earlier], track.states[later]):
            return []
        start, end = track.states[earlier], track.states[later]
        changes = self._layout.error(self._layout.dequantise(end), self._layout.dequantise(start))
        return [change / (track.ticks[later] - track.ticks[earlier]) for change in changes]


class HermiteInterpolator(LinearInterpolator):
    """The tangent at a state comes from the two states before it.

    One from the state after would need another snapshot of delay. This way is still exact for a
    parabola, and each piece starts with the tangent that the one before ended with.
    """

    def _curve(
        self, track: Track, earlier: int, later: int, straight: State, fraction: float
    ) -> State:
        ticks, slopes = track.ticks, self._slopes(track, earlier, later)
        before = self._slopes(track, earlier - 1, earlier)
        if not before:
            return straight
        span, last_span = ticks[later] - ticks[earlier], ticks[earlier] - ticks[earlier - 1]
        ends = _tangents(before, slopes, last_span, span)
        starts = before
        if oldest := self._slopes(track, earlier - 2, earlier - 1):
            starts = _tangents(oldest, before, ticks[earlier - 1] - ticks[earlier - 2], last_span)
        bends = []
        for at, slope in enumerate(slopes):
            bend = (starts[at] - slope) * (1 - fraction) - (ends[at] - slope) * fraction
            # After a leap a tangent is no guide, so only speeds that have lasted count.
            most = 2 * max(abs(slope), min(abs(before[at]), abs(oldest[at])) if oldest else 0)
            bends.append(min(max(bend, -most), most))
        return self._layout.displace(straight, bends, span * fraction * (1 - fraction))


def _tangents(older: list[float], newer: list[float], older_span: int, span: int) -> list[float]:
    share = span / (older_span + span)
    return [new + (new - old) * share for old, new in zip(older, newer, strict=True)]


class ReckonedInterpolator(LinearInterpolator):
    """Straight lines between the path's points at the snapshots on either side.

    The sender checks the error at those same points. A new fix is therefore reached over the
    interval before it, and the error never has to pass the threshold first.
    """

    def __init__(self, schema: Schema, type: int, guard: ErrorGuard) -> None:
        super().__init__(schema, type)
        self._reckoning = ReckoningModel(schema.shapes[type], schema.dt, guard)

    def _between(self, track: Track, earlier: int, later: int, moment: ViewTime) -> State:
        wire = track.states[earlier]
        if not moment.before < moment.time < moment.after:
            time = min(moment.time, moment.after + self._extrapolation)
            return self._reckoning.at(wire, time)
        next_wire = track.at(moment.after) or wire
        if next_wire[TELEPORTS] != wire[TELEPORTS]:
            return self._reckoning.at(wire, moment.time)
        start, end = (
            self._reckoning.at(wire, moment.before),
            self._reckoning.at(next_wire, moment.after),
        )
        fraction = (moment.time - moment.before) / (moment.after - moment.before)
        return self._layout.blend(start, end, fraction, start)


def _joined(earlier: State, later: State) -> bool:
    """Whether anything may be drawn between two states."""
    return len(earlier) > 0 and len(later) > 0 and earlier[_TELEPORTS] == later[_TELEPORTS]


def _came_late(track: Track, index: int, moment: ViewTime) -> bool:
    """Whether this state brought news that the client did not have at that moment."""
    tick = track.ticks[index]
    if tick <= moment.before or tick >= moment.after >= moment.time:
        return False
    return index == 0 or track.states[index] != track.states[index - 1]


def drawer_for(schema: Schema, type: int, guard: ErrorGuard) -> LinearInterpolator:
    shape = schema.shapes[type]
    if isinstance(shape.motion, DeadReckoning):
        return ReckonedInterpolator(schema, type, guard)
    drawer = HermiteInterpolator if isinstance(shape.motion, Hermite) else LinearInterpolator
    return drawer(schema, type)
