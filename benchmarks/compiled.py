"""Estimates what each compiled module saves, to show which ones are worth their build time.

    python benchmarks/compiled.py [--seconds N]

Compiled modules call each other in C, so one cannot be left out alone. Instead, each workload is
simulated twice under a sampling profiler: compiled, and from a copy that is interpreted. A module's
figure is the time spent in it when interpreted, as a share of the whole time when compiled. That is
about the most that leaving it interpreted would add. It needs a POSIX system.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import FrameType
from typing import Any

import tickwire as tw
from tickwire._build import is_compiled
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import Crowd, Stick

PACKAGE = Path(tw.__file__).parent
SIDES = {"server/endpoint.py": "server", "client/client.py": "client"}
"""A sample counts for a side if this file is on the stack. The rest is the simulator's own work."""
SIZE = 1000


class Runner(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    heading: float = tw.field(step=0.01, rate=5)

    def step(self, dt: float) -> None:
        speed = 100 * tw.math.exp(-tw.math.hypot(self.x, self.y) / SIZE / 2)
        self.heading += dt / 10
        self.x = (self.x + tw.math.cos(self.heading) * speed * dt) % SIZE
        self.y = (self.y + tw.math.sin(self.heading) * speed * dt) % SIZE


class Field(tw.Game):
    tick_rate, max_players = 30, 100
    controls, entities = Stick, (Runner,)
    interest = tw.Radius(200)

    def on_start(self) -> None:
        for _ in range(300):
            self._spawn(None)

    def on_join(self, player: tw.Player) -> None:
        self._spawn(player)

    def _spawn(self, owner: tw.Player | None) -> None:
        x, y, heading = (self.random.uniform(0, SIZE) for _ in range(3))
        self.world.spawn(Runner(x=x, y=y, heading=heading), owner=owner)


class Maze(Field):
    """Has the costly features that the crowd lacks: walls, a tight budget, and calls."""

    corners = [(x, y) for x in range(0, SIZE, 100) for y in range(0, SIZE, 100)]
    walls = tw.Walls([(x, y, x + 50, y + 30) for x, y in corners])
    interest = tw.Radius(400) & tw.LineOfSight(walls, speed=100)
    send_budget = 4000

    def step(self, dt: float) -> None:
        self.announce(self.tick)

    @tw.rpc("all")
    def announce(self, tick: int) -> None:
        pass


class Realm(Field):
    zones = tw.Zones((0, 0, SIZE, SIZE), grid=(2, 2))


class Throng(Crowd):
    def on_start(self) -> None:
        self.prepare(1000, 0, seed=1)


WORKLOADS = {"crowd": (Throng, 50), "walls": (Maze, 16), "zones": (Realm, 8)}


def profile(workload: str, seconds: float) -> dict[str, Counter[str]]:
    """The CPU seconds of each side, by the file of Tickwire's that was running."""
    game, players = WORKLOADS[workload]
    spent: dict[str, Counter[str]] = defaultdict(Counter)

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal sampled_at
        took, files = time.thread_time() - sampled_at, []
        while frame:
            if (name := frame.f_code.co_filename).startswith(str(PACKAGE)):
                files.append(name[len(str(PACKAGE)) + 1 :])
            frame = frame.f_back
        for file in SIDES.keys() & files:
            spent[SIDES[file]][files[0]] += took
        sampled_at = time.thread_time()

    sim: Any = SimulatedWorld(game) if game is Realm else Simulation(game)
    if game is Realm:
        sim.add_node()
    for _ in range(players):
        sim.join(Link.named("typical"), play=lambda client: Stick(dx=1))
    sim.run(2)
    signal.signal(signal.SIGPROF, sample)
    sampled_at = time.thread_time()
    signal.setitimer(signal.ITIMER_PROF, 0.002, 0.002)
    sim.run(seconds)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return spent


def profile_copy(folder: Path, workload: str, seconds: float) -> dict[str, dict[str, float]]:
    command = [sys.executable, __file__, f"--seconds={seconds}", f"--profile={workload}"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(folder)})
    return dict(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--seconds", type=float, default=4, help="simulated, of each workload")
    parser.add_argument("--profile", choices=WORKLOADS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.profile:
        print(json.dumps(profile(options.profile, options.seconds)))
        return
    if not is_compiled():
        sys.exit("error: Tickwire is running interpreted; run `make install` first")
    declarations = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.pxd")}
    most = dict.fromkeys(declarations, (0.0, ""))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(PACKAGE, Path(folder, "tickwire"), ignore=shutil.ignore_patterns("*.so"))
        for workload in WORKLOADS:
            compiled = profile_copy(PACKAGE.parent, workload, options.seconds)
            for side, spent in profile_copy(Path(folder), workload, options.seconds).items():
                whole, where = sum(compiled[side].values()), f"{workload}, {side}"
                print(f"{where}: {sum(spent.values()) / whole:.1f} times as long interpreted")
                for path in declarations:
                    file = path.relative_to(PACKAGE).with_suffix(".py").as_posix()
                    most[path] = max(most[path], (spent.get(file, 0) / whole, where))
    print(f"\n{'module':34}{'would add':>10}  {'in':16}compiled modules that use it")
    for path, (share, where) in sorted(most.items(), key=lambda each: each[1], reverse=True):
        pattern = re.compile(rf"^(?=.*\bcimport\b).*\b{path.stem}\b", re.MULTILINE)
        users = sum(bool(pattern.search(text)) for text in declarations.values())
        name = path.relative_to(PACKAGE).with_suffix("").as_posix()
        print(f"{name:34}{share:>10.0%}  {where:16}{users}")


if __name__ == "__main__":
    main()
