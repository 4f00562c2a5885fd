"""Starts the fades that hide one snapshot's corrections."""

from collections.abc import Callable

from tickwire.client.predicted_entity import PredictedEntity
from tickwire.client.predicted_world import PredictedWorld
from tickwire.client.view import View
from tickwire.codec.lanes import State
from tickwire.game.riders import StoredPose, state_on_carrier


class CorrectionFades:
    """Make one before a snapshot is taken in, and call `start` after any replay."""

    def __init__(self, world: PredictedWorld, view: View, time: float, now: float) -> None:
        """`time` is the tick that the last frame showed."""
        self._world, self._view, self._time, self._now = world, view, time, now
        self._before = {each.id: (each, each.drawn(time)) for each in world.living()}

    def start(
        self, speed: float, is_faded: Callable[[PredictedEntity, State], bool] | None = None
    ) -> None:
        """`speed` limits how fast any of them moves an entity, unless it is 0. With one speed for
        all, things that touch are not drawn inside each other on the way. `is_faded` is given
        each entity and its state before, and may have it jump.
        """
        for each in self._world.living():
            if each.id in self._before:
                each.fade, before = self._before[each.id][0].fade, self._before[each.id][1]
                after = each.drawn(self._time)
                if is_faded and not is_faded(each, before):
                    each.fade.restart(after, after, self._now, 0.0)
                elif after != before:
                    each.fade.restart(self._shown(each, before, after), after, self._now, speed)

    def _shown(self, each: PredictedEntity, before: State, after: State) -> State:
        """How it was drawn, relative to the carrier that it now has, as that was drawn."""
        shown = each.fade.apply(before, self._now)
        return state_on_carrier(self._find_pose, each.table.converter, shown, after[-1])

    def _find_pose(self, id: int) -> StoredPose | None:
        """A predicted carrier that has only just come will be drawn in the present."""
        carrier = self._world.predicted.get(id)
        if carrier is not None and self._view.entity(id) is None:
            converter = carrier.table.converter
            return StoredPose(converter, converter.cells_in(carrier.drawn(self._time)))
        return self._view.find_pose(id) or self._world.find_pose(id)
