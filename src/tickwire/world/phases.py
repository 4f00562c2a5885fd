"""The part of a tick that the server and a predicting client run alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tickwire.schema.inputs import Input
from tickwire.world.guard import Guard


def simulate(
    having: Callable[[str], Sequence[Any]], controls: Mapping[Any, Input], dt: float, guard: Guard
) -> None:
    """Every `control`, then every `step`.

    `having(name)` lists the simulated entities with that method, in id order. An entity spawned by
    a `control` takes its first step in the same tick; one that has been despawned takes no more.
    """
    for entity in having("control"):
        if entity._place.row >= 0 and (given := controls.get(entity.owner)) is not None:
            guard.run(entity.control, given, dt)
    for entity in having("step"):
        if entity._place.row >= 0:
            guard.run(entity.step, dt)
