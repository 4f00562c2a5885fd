"""Runs a predicted rider's code with its carriers where its player saw them.

A client predicts a rider against the carrier that it draws, which is in the past unless it predicts
that too. With the carrier put in that same place here, both ends compute the same world position.

A field of the carrier that the rider *steers*, as a gunner does a turret's angle, stays in the
present. Otherwise each change would be worked out from an old value, and it would swing ever wider.
"""

from collections.abc import Callable
from typing import Any

from tickwire.game.accessors import shape_of
from tickwire.game.player import Player
from tickwire.game.riders import carrier_id, carriers_of
from tickwire.game.schema.ids import slot_of
from tickwire.game.store import Store
from tickwire.server.past_poses import PastPoses
from tickwire.server.rewind import Rewind

_STEERED_SECONDS = 2.0
"""A field counts as steered for this long after a rider's code has changed it."""


class PlayerFrame:
    """Moves the carriers under the entity whose code is running, until the next one's runs."""

    def __init__(self, store: Store, rewind_for: Callable[[Player], Rewind | None]) -> None:
        self._store, self._rewind_for = store, rewind_for
        self._poses = PastPoses(store)
        self._actor = 0
        self._steered: dict[tuple[int, int], dict[int, int]] = {}
        """By the ids of a rider and its carrier, and then by lane, the tick at which that ends."""

    def begin_tick(self) -> None:
        for key, lanes in list(self._steered.items()):
            self._steered[key] = {
                at: end for at, end in lanes.items() if end > self._store.role.tick
            }
            if not self._steered[key]:
                del self._steered[key]
        if self._store.rider_tables:
            self._store.role.on_act = self._act

    def _act(self, entity: Any) -> None:
        if self._poses.moved:
            end = self._store.role.tick + self._store.schema.ticks(_STEERED_SECONDS)
            for id, lanes in self._poses.restore().items():
                if lanes:
                    self._steered.setdefault((self._actor, id), {}).update(
                        dict.fromkeys(lanes, end)
                    )
        if entity is not None and carrier_id(entity):
            self._place_carriers(entity, entity, None)

    def before_attach(self, actor: Any, rider: Any, carrier: Any) -> None:
        self._store.role.on_act = self._act
        if actor is not None and actor is not self._store.game:
            self._place_carriers(actor, rider, carrier)

    def _place_carriers(self, actor: Any, rider: Any, new_carrier: Any) -> None:
        player = self._player_of(actor)
        if player is None or not shape_of(rider).is_ahead_for(rider, player):
            return
        carriers = [*carriers_of(self._store, rider)]
        if new_carrier is not None:
            carriers += [new_carrier, *carriers_of(self._store, new_carrier)]
        drawn = [each for each in carriers if not shape_of(each).is_ahead_for(each, player)]
        if drawn and (rewind := self._rewind_for(player)):
            for carrier in reversed(drawn):
                if carrier.id not in self._poses.moved and (past := rewind.drawn_state(carrier)):
                    self._actor = actor.id
                    self._poses.move(carrier, past, self._steered.get((actor.id, carrier.id), ()))

    def _player_of(self, actor: Any) -> Player | None:
        """The player who predicts this entity as their own, or as their spawn."""
        shape, owner = shape_of(actor), actor.owner
        if owner is not None and shape.is_ahead_for(actor, owner):
            return owner  # type: ignore[no-any-return]
        slot = shape.predictor(actor.id, owner.id if owner else 0)
        players = self._store.players if slot > 0 else ()
        return next((each for each in players if slot_of(each.id) == slot), None)
