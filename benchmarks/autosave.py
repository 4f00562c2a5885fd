"""Runs a large world on a real server, with and without `save=`, and prints what its ticks take.

python benchmarks/autosave.py [--entities N] [--moving N] [--seconds N] [--value NAME]

With `--value`, the game also has one large value, of which one item changes on each tick.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import tickwire as tw
from tickwire.net.garbage_collector import GarbageCollector


class Thing(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    health: int = 100
    name: str = "thing"


class Chest(tw.Entity):
    items: list[str]
    counts: dict[str, int]


class Large(tw.Game):
    tick_rate = 30
    entities = (Thing, Chest)
    things = moving = 0

    def on_start(self) -> None:
        for number in range(self.things):
            self.world.spawn(Thing(x=number % 1000, y=number // 1000))
        for _ in range(self.things // 100):
            self.world.spawn(Chest(items=["stone"] * 40, counts={"gold": 1, "iron": 2}))

    def step(self, dt: float) -> None:
        self.world.columns(Thing).x[: self.moving] += dt


@dataclass
class Item:
    kind: str
    count: int


class WithGrid(Large):
    tiles: tw.Grid[int] = tw.grid(2048, 2048, max=255)

    def on_start(self) -> None:
        super().on_start()
        self.tiles.array[:] = np.random.default_rng(1).integers(8, size=self.tiles.shape)

    def step(self, dt: float) -> None:
        super().step(dt)
        self.tiles[self.random.randrange(2048), self.random.randrange(2048)] = 9


class WithInts(Large):
    items: list[int]

    def item(self, number: int) -> Any:
        return number

    def on_start(self) -> None:
        super().on_start()
        self.items = [self.item(number * 7919 % 10_007) for number in range(1_000_000)]

    def step(self, dt: float) -> None:
        super().step(dt)
        self.items[self.random.randrange(len(self.items))] = self.item(self.tick)


class WithFloats(WithInts):
    items: list[float] = tw.field(step=0.01)  # type: ignore[assignment]

    def item(self, number: int) -> Any:
        return number / 7


class WithItems(WithInts):
    items: list[Item]  # type: ignore[assignment]

    def item(self, number: int) -> Any:
        return Item("ore", number)


GAMES = {
    "none": Large,
    "grid": WithGrid,
    "ints": WithInts,
    "floats": WithFloats,
    "items": WithItems,
}


def measure(options: argparse.Namespace, save: Path | None) -> None:
    """A tick's CPU time is that of the server's thread, and its lateness is by the clock.

    The garbage collector's passes come between ticks, and are timed apart from them.
    """
    game, cpu, late = GAMES[options.value](), [], []
    game.things, game.moving = options.entities, options.moving
    passes: list[float] = []
    use_spare_time = GarbageCollector.use_spare_time

    def timed_pass(*arguments: Any, **keywords: Any) -> float:
        began = time.thread_time()
        left = use_spare_time(*arguments, **keywords)
        passes.append(time.thread_time() - began)
        return left

    def watch(took: float, lateness: float) -> None:
        cpu.append(time.thread_time() - sum(passes))
        late.append(lateness)

    timing = mock.patch.object(GarbageCollector, "use_spare_time", timed_pass)
    began = time.perf_counter()
    with timing, tw.Server(game, 0, save=save) as server:
        started = time.perf_counter() - began
        server.tick_watchers.append(watch)
        server.start()
        while (skipped := len(cpu)) < 2 * Large.tick_rate:  # The first tick encodes every value.
            time.sleep(0.1)
        time.sleep(options.seconds)
        server.tick_watchers.clear()
    ticks = [1000 * (b - a) for a, b in zip(cpu[skipped:], cpu[skipped + 1 :], strict=False)]
    lateness = [1000 * each for each in late[skipped:]]
    print(
        f"{'saved' if save else 'not saved':9}  start {started:.1f} s; "
        f"tick CPU: median {statistics.median(ticks):.1f} ms, most {max(ticks):.1f}; "
        f"late: median {statistics.median(lateness):.1f} ms, most {max(lateness):.1f}; "
        f"longest pass {1000 * max(passes):.1f} ms"
        + (f"; file {save.stat().st_size / 1e6:.1f} MB" if save else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=100_000)
    parser.add_argument("--moving", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--value", choices=GAMES, default="none")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for save in (None, Path(folder, "large.save"), Path(folder, "large.save")):
            measure(options, save)


if __name__ == "__main__":
    main()
