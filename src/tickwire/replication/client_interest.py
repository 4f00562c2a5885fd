# cython: wraparound=False, boundscheck=False
"""Which entities one player can see.

Nothing here walks the world, or even what the player sees. The interest index says which entities
may have come into sight or left it, and only those are judged. Walls, fog and a game's own rules
are the exception: their answers could change at any time, so they are asked at each snapshot.
"""

from typing import Any

from tickwire.game.accessors import (
    status_of,
)
from tickwire.game.history import NEVER
from tickwire.game.player import Player
from tickwire.game.schema.ids import slot_of
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication.capture import CapturedEntity, position_of
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.interest_index import InterestIndex, InterestTerm, group_key
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.replication.visibility import Viewer

_NEVER = NEVER
_NONE: dict[int, CapturedEntity] = {}
_UNSET = object()


class ClientInterest:
    def __init__(
        self,
        interest_index: InterestIndex,
        player: Player,
        feeds: ClientFeeds,
        known: ReferenceValidator,
    ) -> None:
        self.eyes: list[GridObserver] = []
        """The places that the player looks from."""
        self._interest_index = interest_index
        self._player, self._status = player, status_of(player)
        self._id, self._spawner = player.id, -slot_of(player.id)
        self._feeds = feeds
        self._gave_up = known.gave_up
        self._lost = known.lost_sight if interest_index.store.schema.clients_name_entities else None
        self._keys: dict[Any, None] = {}
        self._viewer = Viewer(player.id)
        self._has_avatars = any(
            [shape.controlled for shape in interest_index.store.schema.shapes[1:]]
        )
        self._began = self._had_entities = False

    def look(self) -> None:
        """Show and hide what has changed for this snapshot."""
        interest_index = self._interest_index
        for source in (
            interest_index.newly_unhidden if self._began else interest_index.unhidden.values()
        ):
            self._feeds.show(source)
        own: list[CapturedEntity] = []  # The player's entities that give them vision.
        for source in interest_index.members.get(self._id, _NONE).values():
            if source.gives_vision:
                own.append(source)
        # Whoever has just lost the last of those sees for one more snapshot how that happened.
        lingering = self._had_entities and not own
        self._had_entities = bool(own)
        if interest_index.turnover:
            for source in interest_index.turnover.get(self._id, ()):
                if source.owner != self._id:
                    self._gave_up.note(source.id, interest_index.tick)
        found: list[CapturedEntity] = []
        self._move_eyes(own, lingering, found)
        if interest_index.hides:
            if not self._began or (interest_index.fields and not lingering):
                self._take_keys(own, found)
            if interest_index.vision_checks:
                self._brief_viewer(own, lingering)
            if interest_index.turnover:
                for key in self._keys:
                    found += interest_index.turnover.get(key, ())
            self._judge(found)
            if interest_index.ruled or interest_index.ruled_grids:
                self._ask_rules()
        self._began = True

    def whereabouts(self) -> float:
        """A number that is mostly alike for players who are near each other."""
        if not (self.eyes and self._interest_index.grids):
            return 0.0
        grid = self._interest_index.grids[0]
        return grid.order_of(self.eyes[0])

    def sees(self, source: CapturedEntity, place: list[float]) -> bool:
        """For one that a call names, which was at `place` when the call was made."""
        held = self._feeds.holds(source.id)
        if source.gone != _NEVER:
            return self._admits(source, source.x, source.y, source.z, held)
        if self._feeds.has_just_hidden(source.id):
            return self._admits(source, place[0], place[1], place[2], True)
        return held

    def _move_eyes(
        self, own: list[CapturedEntity], lingering: bool, found: list[CapturedEntity]
    ) -> None:
        """Any eye may take the place of any other: all that matters is where some eye is."""
        count, given = 0, self._status.eyes
        if given is not None:
            for each in given:
                x, y, z = each if isinstance(each, tuple) else position_of(each)
                count = self._open_eye(count, x, y, z)
        elif lingering:
            for eye in self.eyes:
                count = self._open_eye(count, eye.x, eye.y, eye.z)
        else:
            for source in own:
                if source.reading.has_position:
                    count = self._open_eye(count, source.x, source.y, source.z)
        for index in range(len(self.eyes)):
            eye = self.eyes[index]
            if index >= count:
                eye.shut()
            for grid in self._interest_index.grids:
                grid.crossings(eye, found)
        del self.eyes[count:]

    def _open_eye(self, index: int, x: float, y: float, z: float) -> int:
        if index == len(self.eyes):
            self.eyes.append(GridObserver())
        eye = self.eyes[index]
        eye.move(x, y, z)
        return index + 1

    def _brief_viewer(self, own: list[CapturedEntity], lingering: bool) -> None:
        """In a game with entities that players steer, by default only those look round corners."""
        viewer = self._viewer
        viewer.lag, viewer.keys = self._status.lag, self._keys
        if self._status.eyes is not None or not self._has_avatars:
            viewer.places = [(eye.x, eye.y, eye.z) for eye in self.eyes]
        elif not lingering:
            viewer.places = []
            for source in own:
                shape = source.reading.shape
                if source.reading.has_position and (shape.controlled or shape.states_vision):
                    viewer.places.append((source.x, source.y, source.z))

    def _take_keys(self, own: list[CapturedEntity], found: list[CapturedEntity]) -> None:
        keys: dict[Any, None] = {self._id: None, self._spawner: None}
        for field in self._interest_index.fields:
            try:
                for value in self._values(field, own):
                    if value is not None:
                        keys[group_key(field, value)] = None
            except TypeError as error:
                error.add_note(f"player.{field} must be a value, or a set or a list of values")
                self._interest_index.store.role.guard.report(error)
        if keys != self._keys:
            for key in [*keys, *self._keys]:
                if (key in keys) != (key in self._keys):
                    found += self._interest_index.members.get(key, _NONE).values()
                    # These are no longer its members if they left it in this same snapshot.
                    found += self._interest_index.turnover.get(key, ())
        self._keys = keys

    def _values(self, field: str, own: list[CapturedEntity]) -> Any:
        given = self._player if field == "owner" else getattr(self._player, field, _UNSET)
        if isinstance(given, (set, frozenset)):
            return sorted(given, key=repr)  # so that a run does not depend on the hash seed
        if given is not _UNSET:
            return given if isinstance(given, (list, tuple)) else [given]
        return [
            getattr(source.entity, field) for source in own if field in source.reading.shape.by_name
        ]

    def _ask_rules(self) -> None:
        near: list[CapturedEntity] = []
        for grid in self._interest_index.ruled_grids:
            for eye in self.eyes:
                grid.around(eye, near)
        asked = dict(self._interest_index.ruled)
        for source in near:
            plan = self._interest_index.plans[source.type]
            if plan.ruled:
                asked[source.id] = source
        self._judge(list(asked.values()))

    def _judge(self, sources: list[CapturedEntity]) -> None:
        for source in sources:
            held = self._feeds.holds(source.id)
            if source.gone != _NEVER:
                continue
            if self._admits(source, source.x, source.y, source.z, held) != held:
                self._hide(source) if held else self._feeds.show(source)

    def _hide(self, source: CapturedEntity) -> None:
        self._feeds.hide(source)
        if self._lost is not None:
            self._lost.note(source.id, self._interest_index.tick)

    def _admits(self, source: CapturedEntity, x: float, y: float, z: float, held: bool) -> bool:
        plan = self._interest_index.plans[source.type]
        if not plan.terms or source.owner == self._id:
            return True
        if self._interest_index.spawner_of(source) == self._spawner:
            return True
        for term in plan.terms:
            if not (self._reaches(term, x, y, z, held) and self._is_in_groups(source, term)):
                continue
            if self._is_spotted(source, term, x, y, z, held) and self._obeys(source, term):
                return True
        return False

    def _reaches(self, term: InterestTerm, x: float, y: float, z: float, held: bool) -> bool:
        if term.grid is None:
            return True
        for eye in self.eyes:
            if term.grid.reaches(eye, x, y, z, held):
                return True
        return False

    def _is_in_groups(self, source: CapturedEntity, term: InterestTerm) -> bool:
        for field in term.fields:
            if group_key(field, getattr(source.entity, field)) not in self._keys:
                return False
        return True

    def _is_spotted(
        self, source: CapturedEntity, term: InterestTerm, x: float, y: float, z: float, held: bool
    ) -> bool:
        for vision_check in term.vision_checks:
            if not vision_check.sees(self._viewer, source, x, y, z, held):
                return False
        return True

    def _obeys(self, source: CapturedEntity, term: InterestTerm) -> bool:
        for rule in term.rules:
            try:
                if not rule(self._player, source.entity):
                    return False
            except Exception as error:
                self._interest_index.store.role.guard.report(error, "a tw.Rule")
                return False
        return True
