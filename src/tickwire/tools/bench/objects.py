"""The public Unity netcode benchmark: 500 moving objects, 20 Hz, one client."""

import enum
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwire.tools.bench.recording import Recording

_COUNT, _RATE = 500, 20
_STEP, _ANGLE_STEP = 0.001, 0.002
_SPEED = 3.0

Values = NDArray[np.float64]
"""By tick, entity and field."""


class ObjectMotion(enum.StrEnum):
    MOVE_Y = "move-y"
    ALL_AXES = "all-axes"
    WANDER = "wander"


def _move_y(rng: np.random.Generator, times: Values) -> Values:
    height, pace = rng.uniform(0.5, 1, (2, _COUNT, 1))
    values: Values = rng.uniform(-100, 100, (_COUNT, 3)) + height * np.sin(pace * times) * (0, 1, 0)
    return values


def _all_axes(rng: np.random.Generator, times: Values) -> Values:
    values: Values = 50 * rng.uniform(-1, 1, (_COUNT, 3))
    return values * np.sin(rng.uniform(0.5, 1, (_COUNT, 1)) * times)


def _unit(vectors: NDArray[Any]) -> Values:
    units: Values = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


def _wander(rng: np.random.Generator, times: Values) -> Values:
    position = rng.uniform(-100, 100, (_COUNT, 3))
    velocity = _unit(rng.normal(size=(_COUNT, 3)))
    wanted, frames = velocity * _SPEED, []
    for _ in times:
        ahead = _unit(velocity)
        aside = _unit(np.cross(ahead, rng.normal(size=(_COUNT, 3))))
        heading = ahead + aside * 35 * np.sqrt(rng.random((_COUNT, 1)))
        wanted = np.where(rng.random((_COUNT, 1)) < 0.05, _unit(heading) * _SPEED, wanted)
        velocity = velocity + (wanted - velocity) / 15
        velocity *= np.minimum(_SPEED / np.linalg.norm(velocity, axis=1, keepdims=True), 1)
        position = position + velocity / _RATE
        x, y, z = velocity.T
        frames.append(np.column_stack([position, np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))]))
    return np.array(frames)


def objects(motion: ObjectMotion, seconds: float, seed: int) -> Recording:
    move = {"move-y": _move_y, "all-axes": _all_axes, "wander": _wander}[motion]
    times = np.arange(max(round(seconds * _RATE), 1))[:, None, None] / _RATE
    values = move(np.random.default_rng(seed), times)
    fields = ["x", "y", "z", "yaw", "pitch"][: values.shape[2]]
    alive = np.ones(values.shape[:2], bool)
    return Recording(fields, values, alive, _RATE, _STEP, _ANGLE_STEP, math.tau)
