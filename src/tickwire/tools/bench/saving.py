"""What saving and restoring a world costs, beside `copy.deepcopy` of the same as dataclasses."""

import copy
import statistics
import timeit
from dataclasses import asdict, dataclass, make_dataclass

import numpy as np

import tickwire as tw
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.player import PlayerCache
from tickwire.game.world_frames import initial_fields
from tickwire.p2p.peer_match import PeerMatch


class Thing(tw.Entity):
    x: float
    y: float
    vx: float
    vy: float
    heading: float = tw.angle()
    health: int
    alive: bool
    name: str


PlainDataclass = make_dataclass("PlainDataclass", Thing.__annotations__.items())


class Things(tw.Game):
    entities = (Thing,)


@dataclass
class SavingResult:
    entities: int
    save_us: float
    restore_us: float
    deepcopy_us: float
    ratio: float
    """The time of one deep copy, over that of a save and a restore together."""


def saving(count: int) -> SavingResult:
    """Between each save and its restore every entity moves, and that is not timed."""
    rng, game = np.random.default_rng(1), Things()
    match = PeerMatch(game, bytes(16) + initial_fields(game), ErrorGuard(), PlayerCache())
    plain = [
        PlainDataclass(x, y, vx, vy, heading, n, True, f"unit {n}")
        for n, (x, y, vx, vy, heading) in enumerate(rng.random((count, 5)).tolist())
    ]
    things = [game.world.spawn(Thing(**asdict(each))) for each in plain]
    frames, rounds = [match.save()], []
    for _ in range(60):
        save = timeit.timeit(lambda: frames.append(match.save()), number=1)
        for thing in things:
            thing.x += thing.vx
            thing.y += thing.vy
        restore = timeit.timeit(lambda: match.restore(frames.pop()), number=1)
        rounds.append((save, restore))
    copies = timeit.repeat(lambda: copy.deepcopy(plain), number=1, repeat=len(rounds))
    if [thing.x for thing in things] != [each.x for each in plain]:
        raise ValueError("the world was not restored")
    save, restore, deepcopy = (
        statistics.median(times) * 1e6 for times in (*zip(*rounds, strict=True), copies)
    )
    return SavingResult(count, save, restore, deepcopy, deepcopy / (save + restore))
