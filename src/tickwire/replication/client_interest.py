# cython: wraparound=False, boundscheck=False
"""Which entities one player can see.

Nothing here walks the world, or even what the player sees. The interest index says which entities
may have come into view or left it, and only those are tested. Walls, fog and a game's own rules are
the exception: their answers could change at any time, so they are polled at each snapshot.
"""

from collections import deque
from types import MethodType
from typing import Any

from tickwire.codec import intrinsics
from tickwire.game.accessors import shape_of, status_of
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import slot_of
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication.capture import CapturedEntity, position_of
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.grid_interest import PlacesByLevel
from tickwire.replication.interest_index import InterestTerm
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.replication.viewpoints import Viewpoint, group_key, move_observers
from tickwire.replication.visibility import Viewer

_NONE: dict[int, CapturedEntity] = {}
_UNSET = object()


class ClientInterest:
    """Shows and hides entities in one client's feeds, as they enter and leave its interest."""

    def __init__(self, feeds: ClientFeeds, validator: ReferenceValidator) -> None:
        """`validator` is told what the player loses sight of, or ceases to own."""
        schema, player = feeds.index.capture.store.schema, validator.subject
        self.observers: list[GridObserver] = []
        """The positions that the player sees from, with their images where they wrap."""
        self._level_observers: dict[Any, list[GridObserver]] = {}
        """The same for each level that the player is in, by its key."""
        self._level_fields, self._point_wraps = schema.level_fields, schema.point_wraps
        self._index = feeds.index
        self._player, self._status = player, status_of(player)
        self._id, self._spawner = player.id, -slot_of(player.id)
        self.feeds = feeds
        self._lost_ownership = validator.lost_ownership
        self._lost_sight = validator.lost_sight if schema.clients_name_entities else None
        self._keys: dict[Any, None] = {}
        """The keys in the interest index that the player holds."""
        self._viewer = Viewer(player.id)
        self._has_avatars = any([shape.controlled for shape in schema.shapes[1:]])
        self._began = self._had_entities = False
        self._owned: list[CapturedEntity] = []
        """The player's entities, as of the last snapshot."""

    def parts(self) -> list[Any]:
        """The objects that nearly every snapshot uses, to be prefetched."""
        viewpoints = self._viewer.viewpoints
        parts = [self, self._viewer, self._owned, self.observers, viewpoints]
        return parts + self.observers[:2] + viewpoints[:2]

    def prefetch(self) -> None:
        intrinsics.prefetch_list(self._owned)
        intrinsics.prefetch_list(self.observers)
        intrinsics.prefetch_list(self._viewer.viewpoints)

    def look(self) -> None:
        """Show and hide what has changed for this snapshot."""
        index = self._index
        new = index.new_always_visible if self._began else list(index.always_visible.values())
        for captured in new:
            self.feeds.show(captured)
        if not self._began or (index.key_changes and self._id in index.key_changes):
            self._owned = list(index.members.get(self._id, _NONE).values())
        own = self._giving_vision()
        # A player who has just lost the last of these keeps their view for one more snapshot.
        lingering = self._had_entities and not own
        self._had_entities = bool(own)
        if index.key_changes:
            for captured in index.key_changes.get(self._id, ()):
                if captured.owner != self._id:
                    self._lost_ownership.note(captured.id, index.capture.tick)
        found: list[CapturedEntity] = []
        if self._status.viewpoints is not None or not lingering:
            self._move_viewpoints(own)
        move_observers(self.observers, self._viewer.viewpoints, None, index.grids, found)
        if index.hides:
            if not self._began or (index.fields and not lingering):
                self._update_keys(own, found)
            if self._level_fields:
                self._move_level_observers(found)
            if index.vision_checks:
                self._viewer.lag, self._viewer.keys = self._status.lag, self._keys
            if index.key_changes:
                for key in self._keys:
                    found += index.key_changes.get(key, ())
            self._update_visibility(found)
            if index.polled or index.polled_grids or index.level_grids:
                self._poll()
        if self.feeds.has_grid_interest:
            self.feeds.look_at_grids(self._places())
        self._began = True

    def _places(self) -> PlacesByLevel:
        places: PlacesByLevel = {}
        for level, observers in [(None, self.observers), *self._level_observers.items()]:
            places[level] = [(observer.x, observer.y, observer.z) for observer in observers]
        return places

    def locality(self) -> float:
        """A sort key that is usually close for players who are near each other."""
        if not (self.observers and self._index.grids):
            return 0.0
        grid = self._index.grids[0]
        return grid.order_of(self.observers[0])

    def sees(self, captured: CapturedEntity, place: list[float]) -> bool:
        """Whether the player sees an entity that a call refers to, which was then at `place`."""
        if captured.gone != NEVER:
            was_visible = self.feeds.holds(captured.id)
            return self._is_visible(captured, captured.x, captured.y, captured.z, was_visible)
        if self.feeds.has_just_hidden(captured.id):
            return self._is_visible(captured, place[0], place[1], place[2], True)
        return self.feeds.holds_capture(captured)

    def _move_viewpoints(self, own: list[CapturedEntity]) -> None:
        """Lines of sight start by default at those of them that the player steers."""
        count = 0
        if self._status.viewpoints is None:
            for captured in own:
                traits = captured.traits
                if not traits.has_position:
                    continue
                viewpoint, count = self._viewpoint(count), count + 1
                viewpoint.move(captured.x, captured.y, captured.z, traits.wraps)
                if self._has_avatars and self._index.vision_checks:
                    viewpoint.has_line_of_sight = (
                        traits.is_controlled or traits.shape.declares_vision
                    )
                if self._level_fields:
                    viewpoint.take_levels(captured.entity, self._level_fields)
        else:
            for each in self._status.viewpoints:
                viewpoint, count = self._viewpoint(count), count + 1
                if isinstance(each, tuple):
                    viewpoint.move(each[0], each[1], each[2], self._point_wraps)
                else:
                    x, y, z = position_of(each)
                    viewpoint.move(x, y, z, shape_of(each).wraps)
                    viewpoint.take_levels(each, self._level_fields)
        if count < len(self._viewer.viewpoints):
            del self._viewer.viewpoints[count:]

    def _viewpoint(self, index: int) -> Viewpoint:
        if index == len(self._viewer.viewpoints):
            self._viewer.viewpoints.append(Viewpoint(0.0, 0.0, 0.0, ()))
        return self._viewer.viewpoints[index]

    def _move_level_observers(self, found: list[CapturedEntity]) -> None:
        """A level that the player has left needs none, since all its members are tested anyway."""
        before, self._level_observers = self._level_observers, {}
        for key in self._keys:
            if isinstance(key, tuple) and key[0] in self._level_fields:
                observers = self._level_observers[key] = before.get(key, [])
                grids = []
                for levels in self._index.level_grids.values():
                    if key in levels.by_level:
                        grids.append(levels.by_level[key])
                move_observers(observers, self._viewer.viewpoints, key, grids, found)

    def _giving_vision(self) -> list[CapturedEntity]:
        """The player's entities that give them vision."""
        own = []
        for captured in self._owned:
            if captured.gives_vision:
                own.append(captured)
        return own

    def is_changing_level(self) -> bool:
        """Whether the player has come into another level since the last snapshot."""
        if not (self._began and self._index.fields):
            return False
        own = self._giving_vision()
        return self._enters_level(self._find_keys(own), own)

    def _find_keys(self, own: list[CapturedEntity]) -> dict[Any, None]:
        keys: dict[Any, None] = {self._id: None, self._spawner: None}
        for field in self._index.fields:
            try:
                for value in self._values(field, own):
                    if value is not None:
                        keys[group_key(field, value)] = None
            except TypeError as error:
                error.add_note(f"player.{field} must be a value, or a set or a list of values")
                self._index.capture.store.role.guard.report(error)
        return keys

    def _update_keys(self, own: list[CapturedEntity], found: list[CapturedEntity]) -> None:
        """Work out the player's keys, and add to `found` the members of any gained or lost."""
        keys = self._find_keys(own)
        if keys != self._keys:
            for key in [*keys, *self._keys]:
                if (key in keys) != (key in self._keys):
                    found += self._index.members.get(key, _NONE).values()
                    # These are no longer its members if they left it in this same snapshot.
                    found += self._index.key_changes.get(key, ())
            if self._began and self._enters_level(keys, own):
                self.feeds.level_changed = self._index.capture.tick
        self._keys = keys

    def _enters_level(self, keys: dict[Any, None], own: list[CapturedEntity]) -> bool:
        """Whether the player has a new group that replaces all their others, or that one of their
        entities is in. One that is merely added, as a neighbouring region may be, is no new level.
        """
        for field in self._index.fields:
            held = [key for key in keys if isinstance(key, tuple) and key[0] == field]
            new = [key for key in held if key not in self._keys]
            if new and len(new) == len(held):
                return True
            for captured in own if new else ():
                has_field = field in captured.traits.shape.named
                if has_field and group_key(field, getattr(captured.entity, field)) in new:
                    return True
        return False

    def _values(self, field: str, own: list[CapturedEntity]) -> Any:
        given = self._player if field == "owner" else getattr(self._player, field, _UNSET)
        # An entity's field can be a tuple or a frozenset, so one of those is also a value itself.
        whole = [given] if isinstance(given, (tuple, frozenset)) else []
        if isinstance(given, (set, frozenset)):
            return whole + sorted(given, key=repr)  # so that a run does not depend on the hash seed
        if given is not _UNSET and not isinstance(given, MethodType):  # such as `Player.owned`
            return whole + list(given) if isinstance(given, (list, tuple, deque)) else [given]
        values = [getattr(each.entity, field) for each in own if field in each.traits.shape.named]
        if field in self._level_fields:  # A viewpoint that follows an entity is in its level.
            for followed in self._status.viewpoints or ():
                if not isinstance(followed, tuple) and field in shape_of(followed).named:
                    values.append(getattr(followed, field))
        return values

    def _poll(self) -> None:
        near: list[CapturedEntity] = []
        for grid in self._index.polled_grids:
            for observer in self.observers:
                grid.around(observer, near)
        for levels in self._index.level_grids.values():
            for key, observers in self._level_observers.items():
                if levels.is_polled and key in levels.by_level:
                    grid = levels.by_level[key]
                    for observer in observers:
                        grid.around(observer, near)
        polled = dict(self._index.polled)
        for captured in near:
            plan = self._index.plans[captured.type]
            if plan.polled:
                polled[captured.id] = captured
        self._update_visibility(list(polled.values()))

    def _update_visibility(self, entities: list[CapturedEntity]) -> None:
        for captured in entities:
            if captured.gone != NEVER:
                continue
            was_visible = self.feeds.holds_capture(captured)
            is_visible = self._is_visible(captured, captured.x, captured.y, captured.z, was_visible)
            if is_visible and not was_visible:
                self.feeds.show(captured)
            elif was_visible and not is_visible:
                self.feeds.hide(captured)
                if self._lost_sight is not None:
                    self._lost_sight.note(captured.id, self._index.capture.tick)

    def _is_visible(
        self, captured: CapturedEntity, x: float, y: float, z: float, was_visible: bool
    ) -> bool:
        plan = self._index.plans[captured.type]
        if not plan.terms or captured.owner == self._id:
            return True
        if self._index.spawner_of(captured) == self._spawner:
            return True
        for term in plan.terms:
            is_near = self._is_in_range(captured, term, x, y, z, was_visible)
            if is_near and self._passes_checks(captured, term, x, y, z, was_visible):
                return True
        return False

    def _is_in_range(
        self, captured: CapturedEntity, term: InterestTerm, x: float, y: float, z: float, seen: bool
    ) -> bool:
        if term.grid is None:
            return True
        observers = self.observers
        if term.level_grids is not None:
            observers = self._level_observers.get(term.level_grids.level_of(captured), [])
        for observer in observers:
            if term.grid.reaches(observer, x, y, z, seen):
                return True
        return False

    def _passes_checks(
        self, captured: CapturedEntity, term: InterestTerm, x: float, y: float, z: float, seen: bool
    ) -> bool:
        """Test a term's groups, vision and rules. `seen` is whether it was visible until now."""
        for field in term.fields:
            if group_key(field, getattr(captured.entity, field)) not in self._keys:
                return False
        for vision_check in term.vision_checks:
            if not vision_check.sees(self._viewer, captured, x, y, z, seen):
                return False
        for rule in term.rules:
            try:
                if not rule(self._player, captured.entity):
                    return False
            except Exception as error:
                self._index.capture.store.role.guard.report(error, "a tw.Rule")
                return False
        return True
