"""`tw.Grid`, as game code reads and writes it."""

import copy
import pickle
import random
from dataclasses import dataclass

import numpy as np
import pygame
import pytest
from structured_values import Item, Tile
from support import frames, joined, own, run_until

import tickwire as tw
from tickwire.testing import Simulation


class Maps(tw.Game):
    heights: tw.Grid[int] = tw.grid(40, 21, default=1, min=-5, max=300, cell=16)
    blocks: tw.Grid[Tile] = tw.grid(9, 10, 11)
    heat: tw.Grid[float] = tw.grid(3, 3, min=0, max=1)
    seen: tw.Grid[bool] = tw.grid(3, 3)


def random_index(size, rng):
    ends = [rng.choice([None, rng.randint(-size - 2, size + 2)]) for _ in range(2)]
    return rng.choice([rng.randrange(-size, size), slice(*ends, rng.choice([1, 1, 3, -1, -2]))])


@pytest.mark.parametrize(("name", "values"), [("heights", [1, -5, 300]), ("blocks", list(Tile))])
def test_cells_and_slices_act_as_numpy_does_and_replicate(name, values):
    (sim, client), rng = joined(Maps), random.Random(1)
    grid = getattr(sim.game, name)
    twin = np.full(grid.shape, values[0], object)
    for _ in frames(sim, 1.5):
        at = tuple(random_index(size, rng) for size in grid.shape)
        block = np.array(rng.choices(values, k=np.size(twin[at])), object).reshape(
            np.shape(twin[at])
        )
        twin[at] = block[()]
        grid[at] = rng.choice([block.tolist(), block[()]])
        assert grid[at] == block.tolist()
    sim.run(0.5)
    assert grid.tolist() == getattr(client.game, name).tolist() == twin.tolist()


def test_a_grid_knows_its_size_and_its_place_in_the_world():
    game = Simulation(Maps).game
    grid = game.heights
    grid[2:4, :] = 7
    assert (grid.width, grid.height, grid.cell_at(40.5, -1), grid[grid.cell_at((33, 9))]) == (
        40,
        21,
        (2, -1),
        7,
    )
    assert (grid.contains((-1, 0)), grid.get((40, 0), 9), grid.get((0, 0))) == (False, 9, 1)
    assert (game.blocks[0, 0, 0], game.seen[0, 0], game.heat[0, 0]) == (Tile.AIR, False, 0)
    game.seen[1, 1] = True
    assert (~game.seen.array).sum() == 8
    game.heights = np.full((40, 21), 2)
    assert game.heights[39, 20] == 2


@pytest.mark.parametrize(
    ("at", "value", "error"),
    [
        ((0, 0), 301, ValueError),
        ((0, 0), 1.5, TypeError),
        ((40, 0), 2, IndexError),
        ((0.0, 0.0), 2, TypeError),
        (0, 2, TypeError),
        ((0, slice(3)), [2, 2, 301], ValueError),
        ((slice(2), slice(2)), [[2, 2], [2]], ValueError),
    ],
)
def test_a_bad_write_changes_nothing(at, value, error):
    grid = Simulation(Maps).game.heights
    with pytest.raises(error, match=r"Maps\.heights"):
        grid[at] = value
    assert (grid.array == 1).all()


def test_an_array_is_the_grid_itself_and_changed_names_the_cells():
    sim, client = joined(Maps)
    held, events = sim.game.heights.array, []
    sim.run(0.2)
    held[39, 19:] = 300
    sim.game.blocks.array[8, 0, 10] = Tile.ORE.value
    for _ in frames(sim, 0.3):
        events += client.events
    heights, blocks = events
    assert (heights.cells, heights.old[39, 20], heights.new[39, 20]) == (
        [(39, 19), (39, 20)],
        1,
        300,
    )
    assert (blocks.cells, client.game.blocks[8, 0, 10]) == ([(8, 0, 10)], Tile.ORE)
    with pytest.raises(ValueError, match="read-only"):
        client.game.heights.array[0, 0] = 2
    with pytest.raises(tw.UsageError, match="read-only"):
        client.game.heights[0, 0] = 2


def test_a_bad_write_through_an_array_is_reported_and_only_it_is_undone():
    sim, client = joined(Maps)
    held = sim.game.heights.array
    held[0, :2], sim.game.heights[0, 2] = (2, 999), 3
    with pytest.raises(ValueError, match=r"Maps\.heights.*out of range"):
        sim.run(0.1)
    held[0, 3] = 4
    sim.run(0.3)
    assert sim.game.heights[0, :4] == client.game.heights[0, :4] == [2, 1, 3, 4]


@pytest.mark.parametrize("name", ["heights", "blocks", "heat", "seen"])
def test_a_copy_is_equal_and_apart(name):
    grid = getattr(Simulation(Maps).game, name)
    grid.array[1, 2] = 0 if name == "heights" else 1
    for made in (copy.copy(grid), copy.deepcopy(grid), pickle.loads(pickle.dumps(grid))):
        assert (made, made.tolist()) == (grid, grid.tolist())
        made[...] = grid[(0,) * len(grid.shape)]
        assert made != grid


@pytest.mark.parametrize(
    ("hint", "options", "words"),
    [
        (tw.Grid[int], tw.field(), "declare a grid as"),
        (tw.Grid[str], tw.grid(2, 2), "ints, floats, bools or an enum"),
        (tw.Grid[int], tw.grid(2), "two or three"),
        (tw.Grid[int], tw.grid(2, 2, default=9, max=3), "bad default"),
        (tw.Grid[int], tw.grid(4096, 4096), "narrower range"),
        (list[tw.Grid[int]], tw.field(), "grid"),
    ],
)
def test_a_bad_declaration_says_why(hint, options, words):
    with pytest.raises(tw.DeclarationError, match=words):
        type("Bad", (tw.Game,), {"__annotations__": {"it": hint}, "it": options})


def test_a_game_with_a_grid_a_bag_and_a_dataclass_hello():
    @dataclass
    class Hello:
        name: str

    class Controls(tw.Input):
        dx: float
        dig: bool
        tile: tuple[int, int]

    class Member(tw.Player):
        name: str = ""
        team: int = 0

    class Hero(tw.Entity):
        persistent = True

        pos: pygame.Vector2 = tw.field(step=0.01)
        health: float = tw.field(default=100, glide=False)
        bag: list[Item | None] = tw.field(default_factory=lambda: [None] * 40, audience="owner")

        def control(self, controls: Controls, dt: float) -> None:
            self.pos.x += controls.dx * 200 * dt
            if controls.dig and self.game.tiles[controls.tile]:
                self.game.tiles[controls.tile] = 0
                self.bag[0] = Item("dirt")

    class Mine(tw.Game):
        controls, entities = Controls, (Hero,)
        player_class, hello_class = Member, Hello

        tiles: tw.Grid[int] = tw.grid(256, 256, max=255, cell=16)

        def on_join(self, player: Member) -> None:
            if not player.hello.name:
                raise tw.Refused("give a name")
            player.name = player.hello.name
            if not player.owned(Hero):
                self.world.spawn(Hero(), owner=player)

    sim = Simulation(Mine)
    sim.game.tiles[3, 4] = 1
    client = sim.join(play=lambda _: Controls(dx=1, dig=True, tile=(3, 4)), hello=Hello("Red"))
    run_until(sim, lambda: client.connected)
    sim.run(1)
    hero = own(client, Hero)
    assert (client.player.name, hero.bag[0], client.game.tiles[3, 4]) == ("Red", Item("dirt"), 0)
    assert hero.pos.x > 100


def test_in_looks_at_the_cells_and_common_slips_are_told_what_to_write():
    class Cave(tw.Game):
        flat: tw.Grid[int] = tw.grid(3, 2, default=1)
        deep: tw.Grid[int] = tw.grid(3, 2, 2)

    cave = Cave()
    cave.flat[:], cave.deep[2, 1, 1] = 2, 5
    assert 2 in cave.flat and 1 not in cave.flat and 5 in cave.deep and 4 not in cave.deep
    with pytest.raises(TypeError, match=r"Use Cave.flat.contains\(\(1, 1\)\)"):
        assert (1, 1) in cave.flat
    with pytest.raises(TypeError, match=r"as in get\(\(x, y\)\)"):
        cave.flat.get(1, 1)
    with pytest.raises(tw.DeclarationError, match=r"as in 'tiles: tw.Grid\[int\] = tw.grid"):
        type("Untyped", (tw.Game,), {"tiles": tw.grid(4, 4)})


def test_making_a_grid_by_its_class_says_what_to_write():
    with pytest.raises(TypeError, match=r"tw\.grid\(8, 8\)"):
        tw.Grid(4, 4)
