"""Compares prediction with the newest snapshot, and corrects the history where it was wrong."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tickwire.client.predicted_world import PredictedEntity, PredictedWorld, PredictionStatus
from tickwire.codec.lanes import State
from tickwire.game.events import Misprediction
from tickwire.game.history import NEVER
from tickwire.game.logs import log
from tickwire.game.schema.shape import spliced
from tickwire.replication.snapshot_receiver import Replica

Rerun = Callable[[PredictedEntity, int, State, int], State]
"""Runs one entity from a tick and a state up to another tick, to no other effect."""

_REPORTS_KEPT = 100
_STEADY_SECONDS = 6.0
_HIDE_SECONDS = 3.0
"""A predicted entity that has gone stays hidden so long, which is more than the view ever lags."""
_OUT_OF_SIGHT_SECONDS = 0.4
"""One that only went out of sight may return, so it is hidden just for the view's usual lag."""


class Reconciler:
    """Finds where prediction differs from a snapshot, corrects it, and reports it."""

    def __init__(self, world: PredictedWorld, rerun: Rerun) -> None:
        self._rerun = rerun
        self.corrections = 0
        self.reports: deque[Misprediction] = deque(maxlen=_REPORTS_KEPT)
        self._world = world
        self._corrected, self._has_warned = -1, False

    def examine(self, predicted_to: int, enabled: bool) -> bool:
        """Whether the ticks since the snapshot must be run again."""
        world, differs = self._world, False
        for _, each in sorted(world.predicted.items()):
            if not enabled and each.status is not PredictionStatus.OWNER_SENT:
                world.release(each)
            elif each.status is not PredictionStatus.PROVISIONAL:
                differs |= self._examine(each, world.receiver.newest, predicted_to)
        return self._adopt(enabled) or differs

    def _adopt(self, enabled: bool) -> bool:
        world, tick, adopted = self._world, self._world.receiver.newest, False
        for table in world.tables:
            shape = table.shape
            predicted = enabled and (shape.predicted or table.index in world.spawns_here)
            if not (predicted or shape.owner_sent):
                continue
            for id in world.receiver.tracks[table.index].keys() - world.predicted.keys():
                replica = world.receiver.replicas[id]
                if replica.gone != NEVER or not (shape.owner_sent or replica.ticks[-1] == tick):
                    continue
                if status := world.status_for(table, id, replica.states[-1]):
                    world.adopt(table, id, status, _exact(replica))
                    adopted = True
        return adopted

    def _examine(self, each: PredictedEntity, tick: int, predicted_to: int) -> bool:
        world, replica = self._world, self._world.receiver.replicas.get(each.id)
        dead = each.died <= tick
        if each.born > tick or (replica is None and world.receiver.settled < each.born):
            return False
        if replica is None or replica.gone != NEVER:
            if replica is None and not dead:
                self._report(each, "exists", True, False)
            may_return = replica is not None and replica.hidden
            seconds = _OUT_OF_SIGHT_SECONDS if may_return else _HIDE_SECONDS
            world.release(each, tick + world.schema.ticks(seconds))
            return not dead
        if world.status_for(each.table, each.id, replica.states[-1]) is not each.status:
            world.release(each)
            return True
        fresh = replica.ticks[-1] == tick and (each.checked < tick or replica.exact_tick == tick)
        if not fresh or each.status is PredictionStatus.OWNER_SENT:
            return False
        theirs, ours = _exact(replica), each.history.at(tick)
        if dead:
            self._report(each, "exists", False, True)
            world.revive(each)
        elif ours is not None and tick <= predicted_to:
            theirs = self._compare(each, replica, ours, theirs)
        each.checked = tick
        each.history.put(tick, theirs)
        return dead or theirs != ours

    def _compare(
        self, each: PredictedEntity, replica: Replica, ours: State, theirs: State
    ) -> State:
        """Report any field that was predicted wrongly, and return the state to go on from."""
        layout, shape, tick = each.layout, each.table.shape, replica.ticks[-1]
        rounded, wire = layout.quantise(ours), replica.states[-1]
        if replica.late_by:
            each.delayed.late_until = tick
            now = self._brought_forward(each, wire, tick - replica.late_by) or ours
            wire = spliced(wire, layout.quantise(now), shape.stepped_lanes)
            theirs = spliced(theirs, now, shape.stepped_lanes)
        wrong = {at for at, item in enumerate(wire) if item != rounded[at]}
        each.delayed.note(wrong, each.checked, replica, each.state)
        if mispredicted := wrong & self._world.driven[each.table.index]:
            field = next(f for f in shape.sent if min(mispredicted) in shape.lanes_of[f.name])
            values = (shape.value_of(field, state, self._world) for state in (ours, theirs))
            self._report(each, field.public_name, *values)
        if replica.exact_tick == replica.ticks[-1]:
            return theirs
        return spliced(ours, theirs, wrong)

    def _brought_forward(self, each: PredictedEntity, wire: State, tick: int) -> State | None:
        """Check a late state at its own tick. If we were wrong, returns it run forward to now."""
        if each.checked_late == tick:
            return None
        each.checked_late, then = tick, each.history.at(tick) or each.history.states[0]
        rounded = each.layout.quantise(then)
        if not (wrong := [at for at in each.table.shape.stepped_lanes if rounded[at] != wire[at]]):
            return None
        start = spliced(then, each.layout.dequantise(wire), wrong)
        return self._rerun(each, tick, start, self._world.receiver.newest)

    def _report(self, each: PredictedEntity, field: str, predicted: Any, actual: Any) -> None:
        tick = self._world.receiver.newest
        if tick > self._corrected:
            self._corrected = tick
            self.corrections += 1
            name = each.table.shape.name
            report = Misprediction(tick, each.checked, name, each.id, field, predicted, actual)
            self.reports.append(report)
            log.debug("misprediction at %s", report)
            if each.table.shape.controlled and not self._has_warned:
                self._warn_if_steady(tick)

    def _warn_if_steady(self, tick: int) -> None:
        is_recent = tick - self.reports[0].tick < self._world.schema.ticks(_STEADY_SECONDS)
        if len(self.reports) == _REPORTS_KEPT and is_recent:
            self._has_warned = True
            advice = "'tickwire check' may find why"
            log.warning("prediction is steadily wrong, as at %s. %s", self.reports[-1], advice)


def _exact(replica: Replica) -> State:
    if replica.exact_tick == replica.ticks[-1]:
        return replica.exact
    return replica.layout.dequantise(replica.states[-1])
