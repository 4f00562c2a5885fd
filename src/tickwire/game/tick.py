"""The order of a tick, for a server, a predicting client, peers and a zone after a handoff.

An entity spawned by a `control` takes its first step in the same tick. One that has been despawned
takes no more. After every entity's `step` comes the game's `predicted_step`, and then its `step`.
In a pause, the game's `step` is the only one of those methods that runs.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tickwire.game.schema.inputs import Input
from tickwire.game.store import Store


def run_tick(
    store: Store,
    tick: int,
    *,
    inputs: Callable[[], Mapping[Any, Input]],
    entities: Callable[[str], Iterable[Any]],
    update_players: Callable[[], None] | None = None,
    run_calls: Callable[[], None] | None = None,
    catch_up_projectiles: Callable[[], None] | None = None,
    step_game: Callable[[Store], None] | None = None,
) -> None:
    """Run one tick of a world. A caller leaves out the stages that it does not have.

    `inputs` gives the controls by player. `entities` is given "control" or "step", and returns the
    entities on which that method is to run here. `step_game` is `run_game_step`, or in prediction
    `run_predicted_step`.
    """
    role = store.role
    role.begin_tick(tick)
    role.time_scale = store.time_scale
    dt = scaled_dt(store)
    if update_players:
        update_players()
    if run_calls:
        run_calls()
    controls = inputs()
    timed = None
    for entity in entities("control") if dt else ():
        if entity._tw_place.row >= 0 and (given := controls.get(entity.owner)) is not None:
            if type(entity) is not timed:
                role.timer.switch((timed := type(entity), "control"))
            role.act(entity, controlling=True)
            role.guard.run(entity.control, given, dt)
    role.act(None)
    if timed:
        role.timer.switch()
    if catch_up_projectiles:
        catch_up_projectiles()
    run_steps(store, entities("step") if dt else (), dt)
    if step_game:
        step_game(store)


def scaled_dt(store: Store) -> float:
    return store.schema.dt * store.role.time_scale


def run_game_step(store: Store) -> None:
    run_predicted_step(store)
    store.role.run_hook(store.game, "step", scaled_dt(store))


def run_predicted_step(store: Store) -> None:
    if store.schema.has_predicted_step and store.role.time_scale:
        store.role.act(store.game)
        store.role.run_hook(store.game, "predicted_step", scaled_dt(store))
        store.role.act(None)


def run_steps(store: Store, entities: Iterable[Any], dt: float) -> None:
    role, timed = store.role, None
    for entity in entities:
        if entity._tw_place.row >= 0:
            if type(entity) is not timed:  # Reading the clock for each entity would cost too much.
                role.timer.switch((timed := type(entity), "step"))
            role.act(entity)
            role.guard.run(entity.step, dt)
    role.act(None)
    if timed:
        role.timer.switch()
