"""What one changed tile a tick costs, in bytes and in time, in maps of different sizes."""

import enum
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.timed_rounds import SETTLE_SECONDS, TimedRound, wait_for

Mode = Literal["server", "rollback"]


class MapType(enum.StrEnum):
    LIST = "list"
    GRID = "grid"


class Turning(tw.Input):
    """It keeps changing, so that a peer keeps guessing it wrongly and rolling back."""

    way: int = tw.field(min=0, max=7)


def _map_game(kind: MapType, side: int) -> type[tw.Game]:
    """It has no `interest`, so a client is sent the whole map and every change to it."""
    terrain = np.random.default_rng(1).integers(0, 8, (side, side))

    class EditedMap(tw.Game):
        controls = Turning

        is_changing: bool = False

    class ListMap(EditedMap):
        tiles: list[int]

        def on_start(self) -> None:
            self.tiles = terrain.ravel().tolist()

        def step(self, dt: float) -> None:
            if self.is_changing:
                self.tiles[self.random.randrange(side * side)] ^= 1

    class GridMap(EditedMap):
        tiles: tw.Grid[int] = tw.grid(side, side, min=0, max=255)

        def on_start(self) -> None:
            self.tiles.array[:] = terrain

        def step(self, dt: float) -> None:
            if self.is_changing:
                self.tiles[divmod(self.random.randrange(side * side), side)] ^= 1

    return ListMap if kind is MapType.LIST else GridMap


def _compare_maps(seen: Any, true: Any) -> None:
    if seen.tiles != true.tiles:
        raise ValueError("the client's map differs from the server's")


@dataclass
class TileBytes:
    """Each is in kB/s, over what the same game takes when no tile changes."""

    to_client: float
    in_replay: float


def _bytes(game: type[tw.Game], link: str, seconds: float, is_changing: bool) -> tuple[int, int]:
    """The bytes that are sent to a client in so many seconds, and the size of the replay."""
    with tempfile.TemporaryDirectory() as folder:
        with Simulation(game, 1, record=(replay := Path(folder, "tiles.twr"))) as sim:
            client: Any = sim.join(network := Link.named(link))
            wait_for(sim, client)
            server: Any = sim.game
            before, server.is_changing = network.bytes_down, is_changing
            sim.run(seconds)
            sent, server.is_changing = network.bytes_down - before, False
            sim.run(SETTLE_SECONDS)
            _compare_maps(client.game, server)
        return sent, replay.stat().st_size


def edit_bytes(sides: Sequence[int], link: str, seconds: float) -> dict[str, TileBytes]:
    results = {}
    for kind, side in product(MapType, sides):
        game = _map_game(kind, side)
        idle, changing = (_bytes(game, link, seconds, each) for each in (False, True))
        added = [(b - a) / seconds / 1000 for a, b in zip(idle, changing, strict=True)]
        results[f"{kind} {side}"] = TileBytes(*added)
    return results


def _turn(client: tw.Client[Any]) -> Turning:
    return Turning(way=client.stats.frames // 4 % 8)


def edits(kind: MapType, mode: Mode, side: int) -> TimedRound:
    """A workload of `growth`. It times a server and its client together, or one of two peers."""
    game: Any = _map_game(kind, side)
    sim = Simulation(game(is_changing=True), 1, mode=mode)
    clients = [sim.join(Link.named("typical"), _turn) for _ in range(1 + (mode == "rollback"))]

    def check() -> None:
        """The simulation itself raises an error if two peers differ."""
        if mode == "server":
            sim.game.is_changing = False
            sim.run(SETTLE_SECONDS)
            _compare_maps(clients[0].game, sim.game)

    return TimedRound(sim, clients, "all", check)
