"""How late a real server's ticks are, with a large world in which entities come and go."""

import statistics
import time
from dataclasses import dataclass, field

import tickwire as tw
from tickwire.tools.bench.growth_entities import Churn, Thing
from tickwire.tools.bench.timed_rounds import percentile_99

_FRAME = 1 / 30
_SETTLE_SECONDS = 1
_JOIN_SECONDS = 60


@dataclass
class Spark:
    """It refers to itself, so only the garbage collector can free it."""

    cycle: list["Spark"] = field(default_factory=list)


class LitteredChurn(Churn):
    """Its player sees only what is near, and each entity that comes and goes leaves garbage."""

    interest = tw.Radius(100)

    def step(self, dt: float) -> None:
        super().step(dt)
        for at in range(-self.spawns_a_tick, 0):
            spark = vars(self.short_lived[at])["spark"] = Spark()
            spark.cycle.append(spark)


@dataclass
class Pauses:
    ticks: int
    tick_ms_mean: float
    tick_ms_p99: float
    tick_ms_most: float
    late_ms_p99: float
    late_ms_most: float


def pauses(resting: int, spawns_a_tick: int, seconds: float) -> Pauses:
    """The server has a thread of its own in its one player's process, as under `tw.host`."""

    class World(LitteredChurn):
        def on_start(self) -> None:
            super().on_start()
            for _ in range(resting):
                self.add(Thing)
            self.start_churn()
            self.spawns_a_tick = spawns_a_tick

    times: list[tuple[float, float]] = []
    with tw.host(World, port=0) as client:

        def play(seconds: float, *, until_joined: bool = False) -> None:
            end = time.monotonic() + seconds
            while time.monotonic() < end and not (until_joined and client.connected):
                client.update()
                time.sleep(_FRAME)

        play(_JOIN_SECONDS, until_joined=True)
        play(_SETTLE_SECONDS)
        client.server.tick_watchers.append(lambda took, late: times.append((took, late)))
        play(seconds)
        if not (client.connected and times):
            raise ValueError("the player could not join")
        took, late = ([1000 * each for each in column] for column in zip(*times[:], strict=True))
    mean = statistics.fmean(took)
    return Pauses(len(took), mean, percentile_99(took), max(took), percentile_99(late), max(late))
