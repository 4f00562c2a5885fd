"""Changes one tile a tick in maps of several sizes, and prints what whole frames then cost.

python benchmarks/large_values.py [replay] [migration] [--sizes 256 2048] [--seconds N]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import tickwire as tw
from tickwire.testing import Simulation


def mine(kind: str, side: int, *, digs: bool = True, **settings: Any) -> Any:
    """A game whose map is noise of four kinds of tile, which compresses badly."""
    noise = random.Random(1).randbytes(side * side).translate(bytes(range(4)) * 64)

    class Mine(tw.Game):
        if kind == "grid":
            tiles: tw.Grid[int] = tw.grid(side, side, max=255)
        else:
            tiles: list[int]

        def on_start(self) -> None:
            if kind == "grid":
                self.tiles.array.flat = list(noise)
            else:
                self.tiles = list(noise)

        def step(self, dt: float) -> None:
            x, y = self.random.randrange(side), self.random.randrange(side)
            at = (x, y) if kind == "grid" else x * side + y
            if digs:
                self.tiles[at] = (self.tiles[at] + 1) % 4

    return type("Mine", (Mine,), settings)


def tick_times(sim: Simulation[Any], seconds: float) -> list[float]:
    times = []
    for _ in range(round(seconds * 60)):
        began = time.process_time()
        sim.run(1 / 60)
        times.append(1000 * (time.process_time() - began))
    return times


def replay(kind: str, side: int, seconds: float) -> str:
    found = []
    for mode in ("server", "lockstep"):
        rates = []
        for digs in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                game, path = mine(kind, side, digs=digs), Path(folder, "match.twr")
                sim = Simulation(game, mode=mode, record=path)
                if mode != "server":
                    sim.join()
                sim.run(2)
                size, times = path.stat().st_size, tick_times(sim, seconds)
                rates.append((path.stat().st_size - size) / seconds / 1000)
                sim.close()
                if digs:
                    with tw.Replay(game, path) as playing:
                        began = time.process_time()
                        playing.seek(playing.duration - 3)
                        seek = time.process_time() - began
        found.append(
            f"{mode} {rates[1]:.2f} kB/s (idle {rates[0]:.2f}), "
            f"longest tick {max(times):.1f} ms, seek {seek:.2f} s"
        )
    return "; ".join(found)


def migration(kind: str, side: int, seconds: float) -> str:
    found = []
    for migrates in (False, True):
        sim = Simulation(mine(kind, side, host_migration=migrates))
        sim.join(host=migrates)
        sim.run(1)
        guest = sim.join()
        sim.run(10)
        before, times = guest.stats.bytes_down, tick_times(sim, seconds)
        rate = (guest.stats.bytes_down - before) / seconds / 1000
        found.append(f"{rate:.2f} kB/s, {sum(times) / len(times):.2f} ms a tick")
    return f"a guest {found[0]}; a backup host {found[1]}"


if __name__ == "__main__":
    measures = {each.__name__: each for each in (replay, migration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(measures))
    parser.add_argument("--kinds", nargs="+", default=["list", "grid"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[256])
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    for name in options.measures:
        for kind in options.kinds:
            for side in options.sizes:
                print(
                    f"{name}, {kind} of {side} by {side}:",
                    measures[name](kind, side, options.seconds),
                    flush=True,
                )
