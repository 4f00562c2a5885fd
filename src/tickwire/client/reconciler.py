"""Compares prediction with the newest snapshot, and corrects the history where it was wrong."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tickwire.client.predicted_entity import PredictedEntity, PredictionStatus
from tickwire.client.predicted_world import PredictedWorld
from tickwire.codec.lanes import State
from tickwire.game.events import Misprediction
from tickwire.game.history import NEVER
from tickwire.game.logs import log
from tickwire.game.riders import state_on_carrier
from tickwire.game.schema.shape import OWNER, spliced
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
        self._guessed_wrong = -NEVER
        """The last tick at which another player's input was not what we had guessed."""
        self._predicted_types = [table.index for table in world.tables if table.shape.predicted]
        self._owner_sent_types = [table.index for table in world.tables if table.shape.owner_sent]
        self._examined = world.receiver, 0
        """The snapshots, and the newest of their ticks, that were last searched for such types."""
        self._unplaced: set[int] = set()
        """The ids of the entities of those types that wait for a carrier."""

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
        world, receiver, adopted = self._world, self._world.receiver, False
        ids = set(receiver.shared) if enabled else set()
        types = {*self._predicted_types, *world.spawns_here} if enabled else set()
        for type in types:
            if not world.tables[type].shape.is_shared:
                ids.update(replica.id for replica in receiver.recent[type].since(receiver.newest))
        ids = (ids | self._owner_sent_news()) - world.predicted.keys()
        for id in ids:
            if (replica := receiver.replicas.get(id)) is None:
                continue
            table = world.tables[replica.type]
            if replica.gone != NEVER or not (table.shape.owner_sent or self._is_current(replica)):
                continue
            if not world.can_place(table, replica.states[-1]):
                if table.shape.owner_sent:
                    self._unplaced.add(id)
                continue
            if status := world.status_for(table, id, replica.states[-1]):
                world.adopt(table, id, status, _exact(replica))
                self._take_guess(world.predicted[id], replica)
                adopted = True
        return adopted

    def _owner_sent_news(self) -> set[int]:
        """The ids of the entities that their owners send, and that may have become ours."""
        receiver, (last_receiver, tick) = self._world.receiver, self._examined
        ids, self._unplaced, since = self._unplaced, set(), tick if receiver is last_receiver else 0
        for type in self._owner_sent_types:
            ids.update(replica.id for replica in receiver.recent[type].since(since))
        self._examined = receiver, receiver.newest
        return ids

    def _is_current(self, replica: Replica) -> bool:
        """Whether its last state is known to be the one at the newest snapshot's tick."""
        receiver = self._world.receiver
        is_at_rest = replica.id in receiver.shared and receiver.complete == receiver.newest
        return is_at_rest or replica.ticks[-1] == receiver.newest

    def _take_guess(self, each: PredictedEntity, replica: Replica) -> bool:
        """Returns whether the input with which we run another player's entity has changed."""
        is_anothers = replica.states[-1][OWNER] not in (0, self._world.receiver.player)
        before, each.guess = each.guess, replica.input if is_anothers else ()
        if each.guess != before:
            self._guessed_wrong = self._world.receiver.newest
        return each.guess != before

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
        fresh = self._is_current(replica) and (each.checked < tick or replica.exact_tick == tick)
        if not fresh or each.status is PredictionStatus.OWNER_SENT:
            return False
        if not world.can_place(each.table, replica.states[-1]):
            return False
        has_new_guess = each.table.shape.is_shared and self._take_guess(each, replica)
        is_as_it_was = replica.ticks[-1] <= each.checked < tick and bool(each.agreed)
        theirs, ours = each.agreed if is_as_it_was else _exact(replica), each.history.at(tick)
        if dead:
            self._report(each, "exists", False, True)
            world.revive(each)
        elif ours is not None and tick <= predicted_to and not (is_as_it_was and ours == theirs):
            theirs = self._compare(each, replica, ours, theirs, is_as_it_was)
        each.checked, each.agreed = tick, theirs
        if theirs != ours:
            each.history.put(tick, theirs)
        return dead or has_new_guess or theirs != ours

    def _compare(
        self,
        each: PredictedEntity,
        replica: Replica,
        ours: State,
        theirs: State,
        is_as_it_was: bool,
    ) -> State:
        """Report any field that was predicted wrongly, and return the state to go on from.

        `is_as_it_was` says that the entity is at rest, so that `theirs` is from the last check.
        """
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
            self._report(each, *self._describe(each, min(mispredicted), ours, theirs))
        if wrong if is_as_it_was else replica.exact_tick == replica.ticks[-1]:
            return theirs
        return spliced(ours, theirs, wrong)

    def _describe(self, each: PredictedEntity, lane: int, *states: State) -> tuple[str, Any, Any]:
        """The name of a lane's field, and its two values. A rider's are in world coordinates."""
        world, shape = self._world, each.table.shape
        name = next(f.name for f in shape.sent if lane in shape.lanes_of[f.name])
        if shape.pose and name in shape.pose.cell_of and any(state[-1] for state in states):
            if states[0][-1] != states[1][-1]:
                return "attached_to", states[0][-1] or None, states[1][-1] or None
            converter = each.table.converter
            states = tuple(state_on_carrier(world.find_pose, converter, it, 0) for it in states)
            name = next((n for n, f in shape.pose.offsets.items() if f.name == name), name)
        ours, theirs = (shape.value_of(shape.by_name[name], state, world) for state in states)
        return shape.by_name[name].public_name, ours, theirs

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
        is_explained = self._guessed_wrong >= self.reports[0].tick
        if len(self.reports) == _REPORTS_KEPT and is_recent and not is_explained:
            self._has_warned = True
            advice = "'tickwire lab' may find why"
            log.warning("prediction is steadily wrong, as at %s. %s", self.reports[-1], advice)


def _exact(replica: Replica) -> State:
    if replica.exact_tick == replica.ticks[-1]:
        return replica.exact
    return replica.layout.dequantise(replica.states[-1])
