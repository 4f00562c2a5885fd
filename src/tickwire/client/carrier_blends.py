"""Hides the jump in where an entity is drawn when it is given another carrier.

A rider is drawn on its carrier's timeline, and a player steps onto a carrier as they saw it. So on
other screens the entity would jump by all that the two carriers move apart in that difference of
time. The jump is spread over twice that time, which keeps its speed below the carriers' own.
"""

from typing import Any

from tickwire.client.error_smoothing import FADE_SECONDS, error_left, smoothstep
from tickwire.codec.lanes import Layout
from tickwire.game.riders import carriers_of, on_carrier, set_pose, stored_pose
from tickwire.game.schema.ids import NOBODY
from tickwire.game.schema.pose_fields import CARRIER_CELL, TELEPORTS_CELL, Cells, teleport_count
from tickwire.game.schema.shape import lay_out
from tickwire.game.store import Store
from tickwire.game.table import Table

_LONGEST_LAG = 1.0
"""An error that the carriers would take more seconds than this to make has another cause."""


class _CarrierBlend:
    """One entity's error, relative to its new carrier."""

    def __init__(
        self, layout: Layout, before: Cells, start: Cells, true: Cells, now: float
    ) -> None:
        """`before` is how it was last drawn, and `start` is that relative to its new carrier."""
        self.before, self.began, self.teleports = before, now, true[TELEPORTS_CELL]
        self._layout, self._start, self._error = layout, start, layout.error(start, true)
        self.lags = [0.0] * len(self._error)
        """For each lane that glides, the difference of time that explains its error, or 0."""
        self.measured_at = now

    def measure(self, drifted: Cells, now: float, most: float) -> None:
        """`drifted` is where the entity would be by now, had it kept its old carrier. No lag
        can be over `most` seconds, so the rest of an error is the game's own doing.

        It is called on each frame until it finds a lag, since a late packet can stall the carriers.
        """
        drifts, errors = self._layout.error(drifted, self._start), self._left(self.measured_at)
        lags = [
            abs(error / drift) * (now - self.measured_at) if drift else 0.0
            for error, drift in zip(errors, drifts, strict=True)
        ]
        lags = [min(lag, most) if lag < _LONGEST_LAG else 0.0 for lag in lags]
        self.lags = [lag if 2 * lag > FADE_SECONDS else 0.0 for lag in lags]
        if any(self.lags):
            self._error, self.began = errors, self.measured_at
        self._start, self.measured_at = drifted, now

    def is_over(self, now: float) -> bool:
        return now - self.began >= max(2 * max(self.lags, default=0), FADE_SECONDS)

    def apply(self, cells: Cells, now: float) -> Cells:
        return self._layout.displace(cells, self._left(now), 1.0)

    def _left(self, now: float) -> list[float]:
        seconds, error = now - self.began, self._error.copy()
        for at, lag in enumerate(self.lags):
            if lag:
                error[at] *= smoothstep(max(1 - seconds / (2 * lag), 0))
            else:
                error[at] *= error_left(min(seconds, FADE_SECONDS))
        return error


class CarrierBlends:
    """Displaces the entities of one view that have lately changed carriers."""

    def __init__(self, view: Store, *, players_lag: bool = True) -> None:
        """`players_lag` is false for peers, who all act on the world of the same tick."""
        self._view, self._players_lag = view, players_lag
        self.gap = 0.0
        """The seconds between this view's own two timelines."""
        self._layouts = {t: lay_out(t.shape.pose.leaves)[0] for t in view.tables if t.shape.pose}
        self.active: list[dict[int, _CarrierBlend]] = [{} for _ in view.tables]
        """By type and id."""

    def apply(self, table: Table, changed: dict[int, Cells], now: float) -> dict[int, Cells]:
        """Call when a table has been loaded. `changed` has, for each entity with a new carrier, the
        cells with which it was last drawn. Returns by id the cells that it has replaced.
        """
        view, blends, drawn = self._view, self.active[table.index], {}
        ids = sorted(blends.keys() | changed.keys())
        entities = [view.entities[id] for id in ids if id in view.entities]
        entities = [each for each in entities if type(each) is table.shape.cls]
        self.active[table.index] = kept = {}
        for entity in sorted(entities, key=lambda each: len([*carriers_of(view, each)])):
            id, pose = entity.id, stored_pose(entity)
            assert pose is not None
            blend = self._blend(entity, pose.cells, changed.get(id), blends.get(id), now)
            if blend is not None:
                kept[id], drawn[id] = blend, blend.apply(pose.cells, now)
                set_pose(entity, drawn[id])
        return drawn

    def _blend(
        self, entity: Any, true: Cells, before: Cells | None, old: Any, now: float
    ) -> _CarrierBlend | None:
        table = self._view.table_of(entity)

        def converted(cells: Cells) -> Cells:
            return on_carrier(self._view.find_pose, table.converter, cells, true[CARRIER_CELL])

        if before is not None:
            if teleport_count(before[TELEPORTS_CELL]) != teleport_count(true[TELEPORTS_CELL]):
                return None
            return _CarrierBlend(self._layouts[table], before, converted(before), true, now)
        blend: _CarrierBlend = old
        if blend.teleports != true[TELEPORTS_CELL] or now < blend.began:
            return None
        if not any(blend.lags) and now > blend.measured_at:
            blend.measure(converted(blend.before), now, self._longest_lag(table, entity))
        return None if blend.is_over(now) else blend

    def _longest_lag(self, table: Table, entity: Any) -> float:
        """Only what a player predicts changes carriers with that player's lag, which is unknown."""
        owner = 0 if entity.owner is None else entity.owner.id
        is_predicted = table.shape.predictor(entity.id, owner) != NOBODY
        return _LONGEST_LAG if is_predicted and self._players_lag else self.gap
