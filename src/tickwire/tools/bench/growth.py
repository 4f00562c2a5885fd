"""How the cost of a tick or a frame grows when one thing about a game is ten times the size.

A *workload* is a function that sets a game up at a size, and returns a *round*. That runs the game
for a short while, and returns the milliseconds of CPU time of each tick or frame, or their mean. It
raises `ValueError` if the result is wrong. A check that takes too long to make in every round is a
method of the round, `check`, which is called once at the end.
"""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tickwire.net.garbage_collector import GarbageCollector
from tickwire.tools.bench import growth_entities, growth_queries, tile_edits
from tickwire.tools.bench.tile_edits import MapType
from tickwire.tools.bench.timed_rounds import percentile_99

Round = Callable[[], float | Sequence[float]]

_LEAST_ROUNDS = 3


class Row(NamedTuple):
    """One line of the table."""

    about: str
    workload: Callable[[int], Round]
    sizes: tuple[int, int]
    target: float | None
    """The most that the larger size should cost, over the smaller. Some rows have only a time."""


def _tiles(about: str, kind: MapType, mode: tile_edits.Mode, target: float) -> Row:
    return Row(f"One tile a tick {about}", partial(tile_edits.edits, kind, mode), (81, 256), target)


ROWS = {
    "client-at-rest": Row(
        "A client's frame, with entities at rest in view",
        growth_entities.client_at_rest,
        (10_000, 100_000),
        1.5,
    ),
    "server-at-rest": Row(
        "The server, with churn beside entities at rest",
        growth_entities.server_at_rest,
        (5000, 50_000),
        1.5,
    ),
    "references": Row(
        "Server and client, with churn beside lists of references",
        growth_entities.references_at_rest,
        (500, 5000),
        1.5,
    ),
    "tile-list": _tiles("in a list, by the map's side", MapType.LIST, "server", 1.5),
    "tile-grid": _tiles("in a Grid", MapType.GRID, "server", 1.5),
    "tile-list-rollback": _tiles("in a list, on a rollback peer", MapType.LIST, "rollback", 2),
    "tile-grid-rollback": _tiles("in a Grid, on a rollback peer", MapType.GRID, "rollback", 2),
    "server-types": Row(
        "The server, with 200 entities of so many types",
        growth_entities.server_types,
        (20, 200),
        1.5,
    ),
    "client-types": Row("A client's frame, likewise", growth_entities.client_types, (20, 200), 1.5),
    "ray": Row("One short ray, among so many entities", growth_queries.short_ray, (100, 1000), 1.5),
    "rewind": Row(
        "8 shooters who rewind, with so many moving targets",
        growth_queries.rewinding_shooters,
        (50, 500),
        3,
    ),
    "starts-in-past": Row(
        "The same with projectiles", growth_queries.projectiles_in_past, (50, 500), 3
    ),
    "line-of-sight": Row(
        "Line of sight for 8 players, with no radius",
        growth_queries.line_of_sight,
        (100, 1000),
        None,
    ),
    "players": Row(
        "The server, with players who all see each other", growth_entities.players, (16, 160), None
    ),
}


@dataclass
class Growth:
    """Each pair is for the smaller size and the larger."""

    sizes: tuple[int, ...]
    mean_ms: list[float]
    p99_ms: list[float]
    ratio: float
    """Of the means."""
    target: float | None


def measure(row: Row, seconds: float, scale: float = 1) -> Growth:
    """The sizes take turns for so many seconds of CPU time, so a busy machine slows both alike.

    Garbage is collected between rounds, as a real server collects it between ticks.
    """
    sizes = tuple(max(round(size * scale), 2) for size in row.sizes)
    rounds = [row.workload(size) for size in sizes]
    times: list[list[float]] = [[] for _ in sizes]
    with contextlib.closing(GarbageCollector()) as collector:
        for run in rounds:  # The first round fills the caches.
            run()
        end, turns = time.process_time() + seconds, 0
        while turns < _LEAST_ROUNDS or time.process_time() < end:
            turns += 1
            for run, found in zip(rounds, times, strict=True):
                result = run()
                found += result if isinstance(result, Sequence) else [result]
                collector.use_spare_time(math.inf, has_clients=True)
    for run in rounds:
        if check := getattr(run, "check", None):
            check()
    means = [statistics.fmean(each) for each in times]
    return Growth(sizes, means, list(map(percentile_99, times)), means[1] / means[0], row.target)
