"""The part of a tick that the server and a predicting client run alike.

An entity spawned by a `control` takes its first step in the same tick. One that has been despawned
takes no more.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from tickwire.game.role import Role
from tickwire.game.schema.inputs import Input


def run_controls(
    entities: Iterable[Any], controls: Mapping[Any, Input], dt: float, role: Role
) -> None:
    for entity in entities:
        if entity._tw_place.row >= 0 and (given := controls.get(entity.owner)) is not None:
            role.act(entity, controlling=True)
            role.guard.run(entity.control, given, dt)
    role.act(None)


def run_steps(entities: Iterable[Any], dt: float, role: Role) -> None:
    for entity in entities:
        if entity._tw_place.row >= 0:
            role.act(entity)
            role.guard.run(entity.step, dt)
    role.act(None)
