"""Interpolation: from an entity's track and a view time to the state that is drawn.

The result depends only on the states that the client had at that moment, which the view time itself
names. That is what lets the server draw the same thing later.
"""

from tickwire.codec.lanes import State
from tickwire.game.history import Track, ViewTime
from tickwire.game.schema.motion import DeadReckoning, Hermite
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import Store
from tickwire.replication.dead_reckoning import ReckoningModel

_BRIDGED_SENDS = 3
"""A gap from a lost packet is drawn across as soon as a later state has come. A longer one, from a
tight budget, is not: the server could not tell whether the client had that state yet.
"""


def longest_bridge(schema: Schema) -> int:
    """The most ticks from one state to the next that are drawn across in that way."""
    return schema.ticks(_BRIDGED_SENDS / schema.send_rate)


class LinearInterpolator:
    """Draws one type along straight lines between its states, and extrapolates past the last."""

    def __init__(self, store: Store, type: int) -> None:
        schema = store.schema
        self._smoothing = schema.smoothing[type]
        self._layout = schema.shapes[type].layout
        self._extrapolation = schema.shapes[type].motion.extrapolate / schema.dt
        self._longest_bridge = longest_bridge(schema)

    def is_at_rest(self, track: Track) -> bool:
        """False if time alone moves an entity, even when its newest state is long past."""
        return True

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
        return self._smoothed(track, earlier, moment.time, state) if self._smoothing else state

    def _smoothed(self, track: Track, index: int, time: float, state: State) -> State:
        """Spread each jump of a rate-limited field over the period that follows it."""
        layout, widths = self._layout, self._smoothing
        newest = newer = layout.dequantise(track.states[index])
        unfinished = [0.0] * len(widths)
        while index > 0 and time - track.ticks[index] < max(widths):
            if not _is_continuous(track.states[index - 1], track.states[index]):
                break
            if track.states[index - 1] != track.states[index]:
                older = layout.dequantise(track.states[index - 1])
                for at, step in enumerate(layout.error(older, newer)):
                    if time - track.ticks[index] < widths[at]:
                        unfinished[at] += step * (1 - (time - track.ticks[index]) / widths[at])
                newer = older
            index -= 1
        smoothed, items = layout.displace(newest, unfinished, 1.0), list(state)
        for at, width in zip(layout.gliding, widths, strict=True):
            if width:
                items[at] = smoothed[at]
        return tuple(items)

    def _between(self, track: Track, earlier: int, later: int, moment: ViewTime) -> State:
        start = self._layout.dequantise(track.states[earlier])
        first = track.ticks[earlier]
        if moment.time > moment.after and first == moment.before:
            return self._extrapolated(track, earlier, start, moment.time - first)
        if later < 0 or moment.time == first or track.states[later] == track.states[earlier]:
            return start
        if not _is_continuous(track.states[earlier], track.states[later]):
            return start
        fraction = (moment.time - first) / (track.ticks[later] - first)
        end = self._layout.dequantise(track.states[later])
        line = self._layout.blend(start, end, fraction, start)
        return self._curve(track, earlier, later, line, fraction)

    def _curve(self, track: Track, earlier: int, later: int, line: State, fraction: float) -> State:
        return line

    def _extrapolated(self, track: Track, last: int, start: State, ticks: float) -> State:
        """Go on at the slower of the last two speeds, so that a single leap is not repeated."""
        newer, older = self._slopes(track, last - 1, last), self._slopes(track, last - 2, last - 1)
        if not (newer and older):
            return start
        pairs = zip(newer, older, strict=True)
        speeds = [min(a, b, key=abs) if a * b > 0 else 0.0 for a, b in pairs]
        return self._layout.displace(start, speeds, min(ticks, self._extrapolation))

    def _slopes(self, track: Track, earlier: int, later: int) -> list[float]:
        """Each gliding lane's change a tick. Empty if a state is missing, or across a teleport."""
        if earlier < 0 or not _is_continuous(track.states[earlier], track.states[later]):
            return []
        start, end = track.states[earlier], track.states[later]
        changes = self._layout.error(self._layout.dequantise(end), self._layout.dequantise(start))
        return [change / (track.ticks[later] - track.ticks[earlier]) for change in changes]


class HermiteInterpolator(LinearInterpolator):
    """Draws one type along cubic curves, whose tangent at a state comes from the two before it.

    A tangent from the state after would need another snapshot of delay. This way is still exact for
    a parabola, and each piece starts with the tangent that the one before ended with.
    """

    def _curve(self, track: Track, earlier: int, later: int, line: State, fraction: float) -> State:
        ticks, slopes = track.ticks, self._slopes(track, earlier, later)
        before = self._slopes(track, earlier - 1, earlier)
        if not before:
            return line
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
        return self._layout.displace(line, bends, span * fraction * (1 - fraction))


def _tangents(older: list[float], newer: list[float], older_span: int, span: int) -> list[float]:
    share = span / (older_span + span)
    return [new + (new - old) * share for old, new in zip(older, newer, strict=True)]


class ReckonedInterpolator(LinearInterpolator):
    """Draws a dead-reckoned type, in straight lines between its path's points at each snapshot.

    The sender checks the error at those same points. A new fix is therefore reached over the
    interval before it, and the error never has to pass the threshold first.
    """

    def __init__(self, store: Store, type: int) -> None:
        super().__init__(store, type)
        self._reckoning = ReckoningModel(store, store.schema.shapes[type])

    def is_at_rest(self, track: Track) -> bool:
        wire = track.states[-1]
        return not wire or self._reckoning.is_still(wire)

    def _between(self, track: Track, earlier: int, later: int, moment: ViewTime) -> State:
        wire = track.states[earlier]
        if not moment.before < moment.time < moment.after:
            time = min(moment.time, moment.after + self._extrapolation)
            return self._reckoning.at(wire, time)
        next_wire = track.at(moment.after) or wire
        if next_wire[TELEPORTS] != wire[TELEPORTS]:
            return self._reckoning.at(wire, moment.time)
        start = self._reckoning.at(wire, moment.before)
        end = self._reckoning.at(next_wire, moment.after)
        fraction = (moment.time - moment.before) / (moment.after - moment.before)
        return self._layout.blend(start, end, fraction, start)


def _is_continuous(earlier: State, later: State) -> bool:
    """Whether anything may be drawn between two states."""
    return len(earlier) > 0 and len(later) > 0 and earlier[TELEPORTS] == later[TELEPORTS]


def _came_late(track: Track, index: int, moment: ViewTime) -> bool:
    """Whether this state brought news that the client did not have at that moment."""
    tick = track.ticks[index]
    if tick <= moment.before or tick >= moment.after >= moment.time:
        return False
    return index == 0 or track.states[index] != track.states[index - 1]


def interpolator_for(store: Store, type: int) -> LinearInterpolator:
    motion = store.schema.shapes[type].motion
    if isinstance(motion, DeadReckoning):
        return ReckonedInterpolator(store, type)
    interpolator = HermiteInterpolator if isinstance(motion, Hermite) else LinearInterpolator
    return interpolator(store, type)
