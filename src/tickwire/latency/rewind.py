"""Lag compensation: the server draws what a client drew, from what that client acknowledged."""

from typing import Any

from tickwire.latency.commands import plain_moment
from tickwire.latency.scene import Scene
from tickwire.schema.kinds import Access
from tickwire.world.history import Moment, Track
from tickwire.world.player import Player
from tickwire.world.store import Store


class Rewind(Scene):
    """The player's predicted entities were not drawn in the past, so they are the present ones."""

    def __init__(self, present: Store, player: Player, tracks: list[dict[int, Track]]) -> None:
        game = present.game._twin()
        super().__init__(present.schema, present.role, game, Access.REFUSE, tracks)
        self._present = present
        self._player = player
        self._claim: Moment | None = None

    def go_to(self, claim: Moment, earliest: int, latest: int) -> None:
        """Show the moment that the client claims, as far as that is possible and allowed."""
        if claim is not self._claim:
            self._claim = claim
            time = min(max(claim.time, earliest), latest)
            usable = time == claim.time and claim.before <= time <= claim.after
            self.look(claim if usable else plain_moment(time))

    def create(self, table: Any, id: int) -> Any:
        entity = super().create(table, id)
        if (live := self._present.entity(id)) is not None:
            entity.__dict__ = vars(live)
        return entity

    def entity(self, id: int) -> Any:
        return self._or_present(super().entity(id))

    def all(self, cls: type) -> list[Any]:
        return [self._or_present(entity) for entity in super().all(cls)]

    def _or_present(self, entity: Any) -> Any:
        if entity is None or not entity._shape.predicted:
            return entity
        live = self._present.entity(entity.id)
        return live if live is not None and live.owner is self._player else entity
