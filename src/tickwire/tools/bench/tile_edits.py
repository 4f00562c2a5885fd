"""What one changed tile a tick costs, in bytes and in time, in maps of different sizes."""

import enum
import math
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

import tickwire as tw
from tickwire.testing import Link, Simulation

_JOIN_SECONDS = 120
_SETTLE_SECONDS = 2
_TURN_SECONDS = 0.5


_Mode = Literal["server", "rollback"]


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


def _wait_for(sim: Simulation[Any], *clients: tw.Client[Any]) -> None:
    while not all(client.connected for client in clients):
        if sim.now > _JOIN_SECONDS:
            raise ValueError("a client could not join")
        sim.run(1)
    sim.run(_SETTLE_SECONDS)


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
            _wait_for(sim, client)
            server: Any = sim.game
            before, server.is_changing = network.bytes_down, is_changing
            sim.run(seconds)
            sent, server.is_changing = network.bytes_down - before, False
            sim.run(_SETTLE_SECONDS)
            if client.game.tiles != server.tiles:
                raise ValueError("the client's map differs from the server's")
        return sent, replay.stat().st_size


def edit_bytes(sides: Sequence[int], link: str, seconds: float) -> dict[str, TileBytes]:
    results = {}
    for kind, side in product(MapType, sides):
        game = _map_game(kind, side)
        idle, changing = (_bytes(game, link, seconds, each) for each in (False, True))
        added = [(b - a) / seconds / 1000 for a, b in zip(idle, changing, strict=True)]
        results[f"{kind} {side}"] = TileBytes(*added)
    return results


@dataclass
class TileTime:
    ms_per_tick: float
    """For a server and its client together, or for one of two peers."""
    ratio: float
    """To the time of the first size."""


def _turn(client: tw.Client[Any]) -> Turning:
    return Turning(way=client.stats.frames // 4 % 8)


def _playing(kind: MapType, side: int, mode: _Mode, link: str) -> Simulation[Any]:
    game: Any = _map_game(kind, side)
    sim = Simulation(game(is_changing=True), 1, mode=mode)
    _wait_for(sim, *[sim.join(Link.named(link), _turn) for _ in range(1 + (mode == "rollback"))])
    return sim


def _ms_per_tick(sim: Simulation[Any]) -> float:
    began = time.process_time()
    sim.run(_TURN_SECONDS)
    ticks: float = _TURN_SECONDS * sim.game.tick_rate
    return (time.process_time() - began) * 1000 / ticks / max(len(sim.peers), 1)


def edit_times(sides: Sequence[int], link: str, seconds: float) -> dict[str, TileTime]:
    """The sizes take short turns, so that a busy machine slows them all alike."""
    results = {}
    for kind, mode in product(MapType, get_args(_Mode)):
        sims = [_playing(kind, side, mode, link) for side in sides]
        turns = [list(map(_ms_per_tick, sims)) for _ in range(math.ceil(seconds / _TURN_SECONDS))]
        medians = [statistics.median(times) for times in zip(*turns, strict=True)]
        for side, median in zip(sides, medians, strict=True):
            results[f"{kind} {side} {mode}"] = TileTime(median, median / medians[0])
    return results
