"""Plays a recording on a simulated server."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tickwire as tw
from tickwire.game.schema.fields import POSITION
from tickwire.testing import Simulation
from tickwire.tools.bench.recording import Recording


class RecordingPlayer:
    """Plays time-shifted copies of a recording as a game. A slot is one entity of one copy."""

    def __init__(
        self,
        recording: Recording,
        entities: int,
        seconds: float | None,
        vector: type | None = None,
        **settings: Any,
    ) -> None:
        """With a `vector` type, the position is one field of it. `settings` go into the class."""
        length, count = recording.alive.shape
        ticks = length if seconds is None else min(length, max(1, round(seconds * recording.rate)))
        copies = max(1, round(entities * length / recording.alive.sum()))
        self.recording = recording
        self.ticks = ticks
        self.began: int | None = None
        self.entity_ticks = 0
        self.slot_of: dict[int, int] = {}
        self._shift = np.repeat(np.arange(copies) * length // copies, count)
        self._entity = np.tile(np.arange(count), copies)
        self._live: dict[int, tw.Entity] = {}
        angle = tw.angle(turn=recording.turn, step=recording.yaw_step)
        place = tw.field(step=recording.step)
        fields = {name: place if name in POSITION else angle for name in recording.fields}
        hints: dict[str, type] = dict.fromkeys(fields, float)
        self._paths = list(fields)
        if vector is not None:
            fields = {"pos": place} | {name: angle for name in fields if name not in POSITION}
            hints = dict.fromkeys(fields, float) | {"pos": vector}
            self._paths = [f"pos.{name}" if name in POSITION else name for name in self._paths]
        settings["__annotations__"] = hints
        self.mover: type[tw.Entity] = type("Mover", (tw.Entity,), fields | settings)
        rules: dict[str, Any] = {"tick_rate": recording.rate, "entities": (self.mover,)}
        rules["step"] = lambda game, dt: self._step(game)
        self.sim: Simulation[Any] = Simulation(type("Replay", (tw.Game,), rules), seed=1)

    def play_to(self, client: tw.Client[Any], progress: Callable[[float], None]) -> None:
        game = self.sim.game
        while self.began is None or game.tick < self.began + self.ticks - 1:
            self.sim.run(1 / self.recording.rate)
            progress((game.tick - (self.began or game.tick)) / self.ticks)
            if client.error:
                raise client.error

    def truth(self, tick: int, entities: list[tw.Entity]) -> NDArray[Any]:
        """The recorded values of these entities at a tick, by entity and field."""
        slots = np.array([self.slot_of[entity.id] for entity in entities], int)
        values: NDArray[Any] = self.recording.values[self.rows(tick, slots)]
        return values

    def shown(self, client: tw.Client[Any]) -> NDArray[Any]:
        columns = client.view.columns(self.mover)
        return np.stack([attrgetter(path)(columns) for path in self._paths], axis=1)

    def rows(self, tick: int, slots: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        frame = min(tick - (self.began or 0), self.ticks - 1)
        return (frame + self._shift[slots]) % len(self.recording.alive), self._entity[slots]

    def alive(self, tick: int) -> set[int]:
        return set(np.flatnonzero(self.recording.alive[self.rows(tick, slice(None))]).tolist())

    def _step(self, game: tw.Game) -> None:
        mover = self.mover
        if not game.players:
            return
        self.began = self.began or game.tick
        alive = self.alive(game.tick)
        for slot in self._live.keys() - alive:
            game.world.despawn(self._live.pop(slot))
        for slot in sorted(alive - self._live.keys()):
            self._live[slot] = game.world.spawn(mover())
            self.slot_of[self._live[slot].id] = slot
        values = self.recording.values[self.rows(game.tick, list(self._live))]
        for at, path in enumerate(self._paths):
            attrgetter(path)(game.world.columns(mover))[:] = values[:, at]
        if game.tick < self.began + self.ticks:
            self.entity_ticks += len(alive)
