"""The walls. They never change, so both ends simply import them."""

from collections import deque
from functools import cache

import tickwire as tw
from tickwire import math

TILE = 40
PLAN = """
################################
################################
#######.......#..........#######
#######..S....#.......S..#######
#######.......#..#######.#######
#.............#........#.......#
#..S...####...#........#....S..#
#......#......######...#.......#
#......#...............#...#####
#..##########.......########...#
#...........#.......#..........#
#...........#.......#..........#
#####...#...#...#...#...#......#
#..S....#...#...#.......#...S..#
#.......#.......#.......########
#.......#########..............#
#............S.......S.........#
################################
""".split()  # noqa: SIM905

Tile = tuple[int, int]


def centre(tile: Tile) -> tuple[float, float]:
    return (tile[0] + 0.5) * TILE, (tile[1] + 0.5) * TILE


def tile_at(x: float, y: float) -> Tile:
    return int(x // TILE), int(y // TILE)


def _tiles(mark: str) -> list[Tile]:
    return [(x, y) for y, row in enumerate(PLAN) for x, each in enumerate(row) if each in mark]


FLOOR = frozenset(_tiles(".S"))
WALLS = tw.Walls.from_tiles(PLAN, TILE)
SPAWNS = [centre(tile) for tile in _tiles("S")]


def clear_of_walls(x: float, y: float, radius: float) -> tuple[float, float]:
    """The nearest place for a circle that has strayed a little way into a wall."""
    column, row = tile_at(x, y)
    for dx, dy in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        if (tile := (column + dx, row + dy)) in FLOOR:
            continue
        if not (dx or dy):
            nearest = min(FLOOR, key=lambda floor: (math.dist(centre(floor), (x, y)), floor))
            return centre(nearest)
        across = x - min(max(x, tile[0] * TILE), (tile[0] + 1) * TILE)
        down = y - min(max(y, tile[1] * TILE), (tile[1] + 1) * TILE)
        if 0 < (gap := math.hypot(across, down)) < radius:
            x, y = x + across / gap * (radius - gap), y + down / gap * (radius - gap)
    return x, y


def reach(x: float, y: float, heading: float) -> float:
    """How far a ray goes before it meets a wall, from one tile's edge to the next."""
    dx, dy, far = math.cos(heading), math.sin(heading), 0.0
    while (tile := tile_at(x + dx * far, y + dy * far)) in FLOOR:
        edges = zip(tile, (x, y), (dx, dy), strict=True)
        far = min(((at + (way > 0)) * TILE - start) / way for at, start, way in edges if way) + 1e-3
    return far


@cache
def steps_to(goal: Tile) -> dict[Tile, int]:
    found, edge = {goal: 0}, deque([goal])
    while edge:
        x, y = here = edge.popleft()
        for tile in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if tile in FLOOR and tile not in found:
                found[tile] = found[here] + 1
                edge.append(tile)
    return found
