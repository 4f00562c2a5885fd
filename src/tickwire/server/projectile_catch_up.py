"""Projectiles that start in the shooter's past.

Such a projectile takes the steps that it has missed all at once, in the tick of its spawn. For each
of them, everything with a hitbox, and whatever carries those, is put where it was then. So the
game's ordinary `step` finds its hits, and may change what it hits.
"""

from typing import Any

from tickwire.game.handles import row_of
from tickwire.game.history import Track
from tickwire.game.player import Player
from tickwire.game.riders import carrier_id, carriers_of
from tickwire.game.tick import run_steps
from tickwire.game.time_scale import TimeScaleLog
from tickwire.replication.capture import Capture
from tickwire.replication.input_commands import plain_moment
from tickwire.replication.interpolation import LinearInterpolator
from tickwire.server.past_poses import PastPoses


class ProjectileCatchUp:
    """Keeps the recent places of all hitboxes, and steps new projectiles through that past."""

    def __init__(self, capture: Capture, scales: TimeScaleLog) -> None:
        self._scales = scales
        self._store = store = capture.store
        self._capture, self._max_rewind = capture, store.schema.ticks(store.game.max_rewind)
        self._waiting: dict[tuple[Player, float], list[Any]] = {}
        self._tracks: dict[int, Track] = {}
        needed = any(shape.in_past for shape in store.schema.shapes)
        self._targets = [table for table in store.tables if needed and table.shape.hitboxes]
        self._interpolators = [
            LinearInterpolator(store, table.index, smooth=False) for table in store.tables
        ]
        self._poses = PastPoses(store)

    def _movable(self) -> list[Any]:
        """Each carrier comes before its riders."""
        entities = [entity for table in self._targets for entity in table.entities()]
        if not self._store.rider_tables:
            return entities
        chains = ([*carriers_of(self._store, each)][::-1] for each in entities if carrier_id(each))
        return list({e.id: e for each in (*chains, entities) for e in each}.values())

    def remember(self) -> None:
        """Call after each capture."""
        before, self._tracks, tick = self._tracks, {}, self._capture.tick
        for entity in self._movable() if self._targets else ():
            captured = self._capture.live[id := entity.id]
            track = self._tracks[id] = before.get(id) or Track(captured.traits.shape.layout)
            track.put(tick, self._capture.state(captured, captured.truth_for_owner))
            track.forget_before(tick - self._max_rewind)

    def add(self, projectile: Any, shooter: Player, seen: float) -> None:
        self._waiting.setdefault((shooter, seen), []).append(projectile)

    def run(self) -> None:
        store = self._store
        while self._waiting:
            (shooter, seen), projectiles = self._waiting.popitem()
            for missed in range(store.role.tick - round(seen)):
                if all(row_of(projectile) < 0 for projectile in projectiles):
                    break
                if not (scale := self._scales.at(round(seen) + missed + 1)):
                    continue
                self._move_back(seen + missed, shooter)
                run_steps(store, projectiles, store.schema.dt * scale)
                self._poses.restore()

    def _move_back(self, time: float, shooter: Player) -> None:
        for entity in self._movable():
            table, track = self._store.table_of(entity), self._tracks.get(entity.id)
            if track is not None and not table.shape.is_ahead_for(entity, shooter):
                moment = plain_moment(min(max(time, track.ticks[0]), track.ticks[-1]))
                if past := self._interpolators[table.index].drawn(track, moment):
                    self._poses.move(entity, past)
