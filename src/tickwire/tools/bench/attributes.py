"""What a field of an entity costs, beside a plain `__slots__` attribute."""

import timeit
from dataclasses import dataclass

import tickwire as tw
from tickwire.testing import Simulation

_STATEMENTS = ("e.x", "e.x = 1.5", "e.x += e.speed * 0.02", "e.health", "e.health -= 1")
_COUNT = 1000


class SlotsObject:
    __slots__ = ("health", "speed", "x")

    def __init__(self) -> None:
        self.x, self.speed, self.health = 0.0, 1.0, 10**6


class FieldEntity(tw.Entity):
    x: float = 0.0
    speed: float = 1.0
    health: int = 10**6


class FieldGame(tw.Game):
    entities = (FieldEntity,)


@dataclass
class AttributeResult:
    statement: str
    entity_ns: float
    slots_ns: float
    ratio: float


def attributes() -> list[AttributeResult]:
    """Each statement runs in a loop over a thousand objects, as it would in a game's step."""
    world = Simulation(FieldGame).game.world
    crowds = (
        [world.spawn(FieldEntity()) for _ in range(_COUNT)],
        [SlotsObject() for _ in range(_COUNT)],
    )
    results = []
    for statement in _STATEMENTS:
        timers = [timeit.Timer(f"for e in all: {statement}", globals={"all": c}) for c in crowds]
        rounds = [[timer.timeit(20) / 20 / _COUNT * 1e9 for timer in timers] for _ in range(30)]
        ours, plain = map(min, zip(*rounds, strict=True))
        results.append(AttributeResult(statement, ours, plain, ours / plain))
    return results
