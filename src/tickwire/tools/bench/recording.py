"""A recorded match: a CSV file of `tick,entity,x,y[,z][,yaw]`, with yaw in degrees."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwire.game.schema.fields import POSITION
from tickwire.testing.csv_tables import read_table

MAX_CELLS = 20_000_000
"""The limit on a recording's ticks multiplied by its entities."""
_DEFAULT_RATE = 60
_POSITION_STEPS = (1, 1 / 2, 1 / 4, 1 / 8, 0.1, 1 / 16, 1 / 32, 1 / 64, 0.01)
_YAW_STEPS = (360 / 256, 1, 0.1, 0.01, 360 / 65536)
_PRINTED_TO = 0.00051


@dataclass
class Recording:
    """The positions of some entities over time, and the precision to send them with."""

    fields: list[str]
    values: NDArray[np.float64]
    """By tick, entity and field. An entity keeps its values until its next row."""
    alive: NDArray[np.bool_]
    """By tick and entity: from an entity's first row to its last."""
    rate: float
    step: float
    yaw_step: float
    turn: float = 360
    """A full turn in the unit of its angles, which are all the fields but x, y and z."""

    def step_of(self, field: str) -> float:
        return self.step if field in POSITION else self.yaw_step

    @classmethod
    def load(cls, path: Path) -> "Recording":
        table = read_table(path, ("tick", "entity", "x", "y"), ("z", "yaw"), whole=("tick",))
        columns = {name: np.array(column) for name, column in table.items()}
        ticks = columns.pop("tick")
        names, entities = np.unique(columns.pop("entity"), return_inverse=True)
        if (wrong := ticks[(ticks % 1 != 0) | (np.abs(ticks) > 2**53)]).size:
            raise ValueError(f"{path}: a tick must be a whole number within 2**53, not {wrong[0]}")
        length = int(ticks.max() - ticks.min()) + 1
        if length * len(names) > MAX_CELLS:
            raise ValueError(
                f"{path} has {length:,} ticks of {len(names):,} entities; the limit is "
                f"{MAX_CELLS:,} for the two multiplied"
            )
        rows = np.full((length, len(names)), -1)
        rows[(ticks - ticks.min()).astype(int), entities] = np.arange(len(ticks))
        given = rows >= 0
        if given.sum() < len(ticks):
            raise ValueError(f"{path} has two rows for one entity in one tick")
        latest = np.maximum.accumulate(np.where(given, np.arange(length)[:, None], 0))
        rows = np.take_along_axis(rows, latest, axis=0)
        alive = (rows >= 0) & np.logical_or.accumulate(given[::-1])[::-1]
        values = np.stack(list(columns.values()), axis=1)[rows]
        position = np.concatenate([columns[name] for name in "xyz" if name in columns])
        yaw_step = _native_step(columns.get("yaw", np.zeros(1)), _YAW_STEPS)
        step = _native_step(position, _POSITION_STEPS)
        return cls(list(columns), values, alive, _rate(path), step, yaw_step)


def _native_step(values: NDArray[Any], steps: tuple[float, ...]) -> float:
    """The coarsest of the usual steps that loses nothing, or else 0.01."""
    for step in steps:
        if np.abs(values - np.round(values / step) * step).max() <= _PRINTED_TO:
            return step
    return 0.01


def _rate(path: Path) -> float:
    """The tick rate, from NAME.ticks.csv beside NAME.csv if that is there."""
    name, csv, rest = path.name.rpartition(".csv")
    times = path.with_name(f"{name}.ticks{csv}{rest}")
    if not csv or not times.exists():
        return _DEFAULT_RATE
    table = read_table(times, ("tick", "time_ms"), whole=("tick",))
    ticks, milliseconds = np.ptp(table["tick"]), np.ptp(table["time_ms"])
    if not 0 < milliseconds / 1000 <= ticks <= milliseconds:
        raise ValueError(f"{times} must give from 1 to 1,000 ticks a second")
    return round(float(1000 * ticks / milliseconds))
