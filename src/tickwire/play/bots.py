"""A player with no connection."""

from typing import Any

from tickwire.schema.inputs import Input
from tickwire.transport.closing import Disconnected
from tickwire.world.player import Player
from tickwire.world.role import Brain
from tickwire.world.store import Store


class Bot:
    def __init__(self, player: Player, play: Brain | None, store: Store) -> None:
        self.player = player
        self.farewell: Disconnected | None = None
        self.has_left = False
        self.play = play
        self._store = store
        self.held = store.schema.controls.neutral

    def controls(self) -> Input:
        shape = self._store.schema.controls
        state = self._store.role.guard.run(self._think) or self.held
        self.held = shape.held(state)
        return shape.from_wire(state, self._store)

    def _think(self) -> Any:
        given = self.play(self.player) if self.play else None
        return None if given is None else self._store.schema.controls.to_wire(given)
