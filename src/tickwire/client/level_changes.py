"""A client's side of going from one level to another, where levels are the groups of a `tw.Group`.

A client is sent a level only once the server has moved the player there. So prediction stops just
before the tick that would enter it. When the server says that the level has changed, the view stays
in the old one until all of the new one has arrived, and then skips to the newest snapshot.
"""

import math

from tickwire.client.predicted_entity import PredictedEntity, PredictionStatus
from tickwire.client.predicted_world import PredictedWorld
from tickwire.codec.lanes import State
from tickwire.game.history import ViewTime
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.interest import Group
from tickwire.game.schema.shape import ClassShape
from tickwire.replication.input_commands import plain_moment

_LONGEST_WAIT = 2.0
"""After this many seconds, a level is shown although some of it has yet to arrive."""


class LevelChanges:
    """Says when a predicted entity goes to a level that is not here, and when one has arrived."""

    def __init__(self, world: PredictedWorld) -> None:
        schema = world.schema
        players = schema.player_shape.named if schema.player_shape else {}
        groups = [each for each in schema.conditions if isinstance(each, Group)]
        fields = {each.field for each in groups} - {"owner", *players}
        self.applies = bool(fields)
        self.entered_at = world.receiver.newest
        """The tick from which the present level has been shown."""
        self.last_shown = world.receiver.newest
        """While a level is loading, the last tick that may be drawn. The player may have passed
        through other levels since, and none of those has come whole.
        """
        self._world = world
        self._lanes = [_lanes_of(shape, fields) for shape in schema.shapes]
        self._wait_until = math.inf

    def is_loading(self, now: float) -> bool:
        """Whether the server has changed the level, and some of it has yet to arrive."""
        receiver = self._world.receiver
        if receiver.level_changed <= max(self.entered_at, receiver.settled):
            self._wait_until, self.last_shown = math.inf, receiver.newest
            return False
        self._wait_until = min(self._wait_until, now + _LONGEST_WAIT)
        return now < self._wait_until

    def enter(self) -> bool:
        """Call when it is not loading. Returns whether a new level is to be shown from now on."""
        receiver = self._world.receiver
        if is_new := receiver.level_changed > self.entered_at:
            self.entered_at = self.last_shown = receiver.newest
            self._wait_until = math.inf
        return is_new

    def skip_past(self, time: float) -> None:
        """The snapshots are now another zone's, whose changes up to this time mean nothing."""
        self.entered_at = max(self.entered_at, math.floor(time))

    def within(self, moment: ViewTime) -> ViewTime:
        """The view time for a tick's prediction, if its input was given with this one on screen."""
        return moment if moment.time >= self.entered_at else plain_moment(self.entered_at)

    def takes_player_away(self, each: PredictedEntity, tick: int) -> bool:
        """Whether this tick has moved the player, along with this entity, to an unseen level."""
        return (
            self._world.owns(each)
            and each.status is PredictionStatus.CHECKED
            and self._is_elsewhere(each, each.at(tick - 1))
            and each.table.shape.gives_vision(each.entity)
        )

    def has_left(self, each: PredictedEntity) -> bool:
        """Whether an entity that is not the player's is predicted to be in an unseen level."""
        return (
            not self._world.owns(each)
            and bool(each.agreed)
            and self._is_elsewhere(each, each.agreed)
        )

    def is_carried_over(self, each: PredictedEntity, before: State) -> bool:
        """Whether an entity has stayed where it was, as the player came into a new level."""
        lanes = [at for lanes in self._lanes[each.table.index].values() for at in lanes]
        return not self._world.owns(each) and all(each.state[at] == before[at] for at in lanes)

    def _is_elsewhere(self, each: PredictedEntity, before: State) -> bool:
        state = each.state
        for field, lanes in self._lanes[each.table.index].items():
            is_changed = any(state[at] != before[at] for at in lanes)
            if is_changed and not self._is_seen(field, getattr(each.entity, field)):
                return True
        return False

    def _is_seen(self, field: str, value: object) -> bool:
        """Whether there is something here that only the members of that group are sent."""
        world = self._world
        for shape, terms in zip(world.schema.shapes, world.schema.interests, strict=True):
            if terms and all(any(each.group_field == field for each in term) for term in terms):
                for entity in world.all(shape.cls):
                    is_ours = entity.owner is not None and entity.owner.id == world.receiver.player
                    is_sent = entity.id < PREDICTED and entity.id not in world.predicted
                    if is_sent and not is_ours and getattr(entity, field) == value:
                        return True
        return False


def _lanes_of(shape: ClassShape, fields: set[str]) -> dict[str, list[int]]:
    """For each of these fields that a type has, its lanes."""
    return {
        name: [
            at for leaf in shape.named[name].leaves() for at in shape.lanes_of.get(leaf.name, ())
        ]
        for name in sorted(fields & shape.named.keys())
    }
