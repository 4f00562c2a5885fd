"""Projectiles that start in the shooter's past.

Such a projectile takes the steps that it has missed all at once, in the tick of its spawn. For each
of them, everything with a hitbox is put where it was then, so the game's ordinary `step` finds its
hits and may change what it hits. Afterwards they are put back, keeping any push that they got.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.handles import row_of
from tickwire.game.history import Track
from tickwire.game.player import Player
from tickwire.game.schema.shape import TELEPORTS, spliced
from tickwire.game.tick import run_steps
from tickwire.game.time_scale import TimeScaleLog
from tickwire.replication.capture import Capture
from tickwire.replication.input_commands import plain_moment
from tickwire.replication.interpolation import LinearInterpolator


class ProjectileCatchUp:
    """Keeps the recent places of all hitboxes, and steps new projectiles through that past."""

    def __init__(self, capture: Capture, scales: TimeScaleLog) -> None:
        self._scales = scales
        self._store = store = capture.store
        self._capture, self._max_rewind = capture, store.schema.ticks(store.game.max_rewind)
        self._waiting: dict[tuple[Player, float], list[Any]] = {}
        self._tracks: dict[int, Track] = {}
        needed = any(shape.in_past for shape in store.schema.shapes)
        tables = [table for table in store.tables if needed and table.shape.hitboxes]
        self._interpolators = {t: LinearInterpolator(store, t.index, smooth=False) for t in tables}

    def remember(self) -> None:
        """Call after each capture."""
        before, self._tracks, tick = self._tracks, {}, self._capture.tick
        for table in self._interpolators:
            for entity in table.rows:
                track = self._tracks[entity.id] = before.get(entity.id) or Track(table.shape.layout)
                captured = self._capture.live[entity.id]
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
                moved = self._move_back(seen + missed, shooter)
                run_steps(store, projectiles, store.schema.dt * scale)
                for each in moved:
                    self._restore(*each)

    def _move_back(self, time: float, shooter: Player) -> list[tuple[Any, list[int], State, State]]:
        moved = []
        for table, interpolator in self._interpolators.items():
            shape = table.shape
            names = {*shape.position.values(), *(hitbox.turn for hitbox in shape.hitboxes.values())}
            lanes = [at for name, span in shape.lanes_of.items() if name in names for at in span]
            for entity in table.entities():
                track = self._tracks.get(entity.id)
                if track is None or shape.is_ahead_for(entity, shooter):
                    continue
                moment = plain_moment(min(max(time, track.ticks[0]), track.ticks[-1]))
                past, present = interpolator.drawn(track, moment), table.save(entity)
                if past and past[TELEPORTS] == present[TELEPORTS]:
                    placed = spliced(present, past, lanes)
                    table.load(entity, placed)
                    moved.append((entity, lanes, present, placed))
        return moved

    def _restore(self, entity: Any, lanes: list[int], present: State, placed: State) -> None:
        if row_of(entity) < 0:
            return
        table = self._store.table_of(entity)
        items = list(table.save(entity))
        teleported = items[TELEPORTS] != present[TELEPORTS]
        for at in lanes:
            lane, pushed = table.shape.layout.lanes[at], items[at] - placed[at]
            if not (teleported and pushed):
                items[at] = lane.moved(present[at], pushed)
        table.load(entity, tuple(items))
