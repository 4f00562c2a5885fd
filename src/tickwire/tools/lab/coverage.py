"""Whether made-up players get far enough into a game for a tool's figures to mean anything."""

from typing import Any

import tickwire as tw
from tickwire.game.accessors import shape_of
from tickwire.game.game import schema_of
from tickwire.testing import Simulation

_PATIENCE = 5


def in_play(game: tw.Game) -> set[str]:
    """The types whose `control` is being run."""
    entities: list[Any] = game.world.all(tw.Entity)
    return {type(each).__name__ for each in entities if each.owner and shape_of(each).controlled}


def unplayed(game: type[tw.Game], played: set[str] | None = None) -> list[str]:
    """A note, if no `control` has been `played`; by default, by two players who only join."""
    names = [shape.name for shape in schema_of(game).shapes if shape.controlled]
    if names and played is None:
        sim, played = Simulation(game, raise_errors=False), set()
        for _ in range(2):
            sim.join(fps=20)
        while not played and sim.now < _PATIENCE:
            sim.run(0.25)
            played = in_play(sim.game)
    if played or not names:
        return []
    return [
        f"Note: no player was given a {' or a '.join(names)}, so control() was not tried. If the "
        "game has a lobby, give this command a subclass that starts at once."
    ]
