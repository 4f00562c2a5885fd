"""Walls and fog that read a `tw.Grid`."""

import enum
import random

import pytest

import tickwire as tw
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.player import PlayerCache
from tickwire.game.world_frames import initial_fields
from tickwire.p2p.peer_match import PeerMatch
from tickwire.testing import Link, Simulation


class Tile(enum.Enum):
    AIR = "air"
    GLASS = "glass"
    ROCK = "rock"


class Tools(tw.Input):
    dig: bool = tw.press()


class Miner(tw.Entity):
    pos: tuple[float, float] = tw.field(step=0.01)
    sees_east: bool = False

    def control(self, controls: Tools, dt: float) -> None:
        if controls.dig:
            self.game.tiles[5, 2] = Tile.AIR
        self.sees_east = not self.game.walls.blocks(self.pos, (136, 40))


class Cave(tw.Game):
    controls, entities = Tools, (Miner,)
    tiles: tw.Grid[Tile] = tw.grid(2048, 20, cell=16)
    walls = tw.Walls.from_grid("tiles", solid=Tile.ROCK)
    interest = tw.LineOfSight(walls, speed=10)

    def on_start(self) -> None:
        self.tiles[4, :] = Tile.GLASS
        self.tiles[5, :] = Tile.ROCK

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Miner(pos=(40 if player.id == 1 else 136, 40)), owner=player)


def counts(clients):
    return [len(client.view.all(Miner)) for client in clients]


@pytest.mark.parametrize("seed", range(6))
def test_a_grid_gives_the_same_answers_as_its_tiles(seed):
    rng, size = random.Random(seed), (1, 0.3, 16)[seed % 3]

    class Map(tw.Game):
        tiles: tw.Grid[int] = tw.grid(19, 7, max=9, cell=size)
        walls = tw.Walls.from_grid("tiles")

    def point():
        x, y = rng.uniform(-2, 21), rng.uniform(-2, 9)
        return [size * (round(2 * n) / 2 if rng.random() < 0.3 else n) for n in (x, y)]

    game, answers = Simulation(Map).game, set()
    walls = game.walls
    for _ in range(3):
        for _ in range(25):
            game.tiles[rng.randrange(19), rng.randrange(7)] = rng.randrange(4)
        fixed = tw.Walls.from_tiles(zip(*game.tiles.tolist(), strict=True), size)
        for _ in range(150):
            a, b, reach = point(), point(), size * rng.random()
            assert walls.blocks(a, b) == fixed.blocks(a, b)
            answers.add(hidden := walls.hides(*a, reach, *b, reach / 2))
            assert hidden == fixed.hides(*a, reach, *b, reach / 2)
        assert sorted(tw.Walls(walls.segments).segments) == sorted(fixed.segments)
    assert answers == {False, True}


@pytest.mark.parametrize(
    "sight",
    [tw.LineOfSight("rock", speed=10), tw.FogOfWar(200, speed=10, walls="rock")],
    ids=["line of sight", "fog"],
)
def test_an_interest_follows_the_grid_that_it_names(sight):
    class Pit(Cave):
        rock: tw.Grid[bool] = tw.grid(2048, 2048, cell=16)
        interest = sight

    sim = Simulation(Pit)
    sim.game.rock[5, :20] = True
    clients = [sim.join(), sim.join()]
    sim.run(1)
    assert counts(clients) == [1, 1]
    sim.game.rock[5, 2] = False
    sim.run(0.3)
    assert counts(clients) == [2, 2]
    sim.game.rock.array[5, 2] = True
    sim.run(0.3)
    assert counts(clients) == [1, 1]


def test_each_copy_of_the_game_has_the_walls_of_its_own_grid():
    sim = Simulation(Cave)
    digger, other = clients = [sim.join(Link.named("typical")), sim.join()]
    sim.run(2)
    kept = [each.game.walls for each in (sim, digger, other)]
    assert counts(clients) == [1, 1]
    assert all(walls.blocks((40, 40), (136, 40)) for walls in kept)
    digger.update(Tools(dig=True))
    while not digger.view.all(Miner)[0].sees_east:
        assert sim.now < 9
        sim.run(1 / 120)
    assert kept[0].blocks((40, 40), (136, 40)), "prediction saw through before the server dug"
    sim.run(0.6)
    assert counts(clients) == [2, 2]
    assert not any(walls.blocks((40, 40), (136, 40)) for walls in kept)
    assert digger.stats.corrections == 0


def test_walls_follow_a_grid_that_is_loaded_or_replaced(tmp_path):
    with Simulation(Cave, save=tmp_path / "cave.save") as sim:
        sim.game.tiles[5, 2] = Tile.AIR
    with Simulation(Cave, save=tmp_path / "cave.save") as sim:
        walls, level = sim.game.walls, sim.game.tiles.copy()
        assert [walls.blocks((40, y), (136, y)) for y in (24, 40)] == [True, False]
        level[5, 1:3] = [Tile.AIR, Tile.ROCK]
        sim.game.tiles = level
        assert [walls.blocks((40, y), (136, y)) for y in (24, 40)] == [False, True]


def test_walls_follow_a_grid_that_is_rolled_back():
    match = PeerMatch(Cave(), bytes(16) + initial_fields(Cave()), ErrorGuard(None), PlayerCache())
    match.game.tiles[5, :] = Tile.ROCK
    walls, before = match.game.walls, match.save()
    match.game.tiles[5, 2] = Tile.AIR
    match.save()
    assert not walls.blocks((40, 40), (136, 40))
    match.restore(before)
    assert walls.blocks((40, 40), (136, 40))


def test_the_segments_near_a_point():
    assert Simulation(Cave).game.walls.segments_near((70, 40), 12) == [(80, 16, 80, 64)]
    walls = tw.Walls([(0, 0, 9, 0), (0, 5, 9, 5), (20, 0, 20, 5)])
    assert walls.segments_near((4, 1), 2) == [(0, 0, 9, 0)]


@pytest.mark.parametrize(
    ("walls", "words"),
    [
        ("tiles", "no value of Cave.tiles is 0, so say which are walls"),
        ("blocks", "Broken.blocks to be a tw.Grid with two dimensions"),
        (tw.Walls.from_grid("tile"), "Broken.tile to be a tw.Grid"),
        (tw.Walls.from_grid("tiles", solid=["rock"]), "no cell can: Cave.tiles must be a Tile"),
    ],
)
def test_a_grid_that_cannot_be_walls_fails_at_the_start(walls, words):
    with pytest.raises(tw.DeclarationError, match=words):

        class Broken(Cave):
            blocks: tw.Grid[bool] = tw.grid(4, 4, 4)
            interest = tw.LineOfSight(walls, speed=1)

        Simulation(Broken)


def test_walls_that_could_not_follow_their_grid_are_refused():
    tiles = Simulation(Cave).game.tiles
    for make in (tw.Walls, tw.Walls.from_tiles, tw.Walls.from_grid):
        with pytest.raises((TypeError, tw.DeclarationError), match="from_grid"):
            make(tiles)
    with pytest.raises(tw.UsageError, match="through a game"):
        Cave.walls.blocks((0, 0), (1, 1))


@pytest.mark.parametrize(
    ("cell", "limits", "values"),
    [
        (int, {"min": -128, "max": 127}, [-128, -1, 0, 1, 127]),
        (int, {"min": 0, "max": 255}, [0, 1, 128, 255]),
        (int, {"min": 0, "max": 65535}, [0, 255, 256, 65535]),
        (int, {"min": -40000, "max": 40000}, [-40000, -256, 0, 256, 40000]),
        (int, {"min": -(1 << 40), "max": 1 << 40}, [-(1 << 40), 0, 1 << 40]),
        (float, {"min": -9, "max": 9}, [-1.5, 0.0, 0.5, 9.0]),
    ],
)
def test_cells_of_every_width_are_read_as_their_values(cell, limits, values):
    class Map(tw.Game):
        tiles: tw.Grid[cell] = tw.grid(3, 3, **limits)
        usual = tw.Walls.from_grid("tiles")
        chosen = tw.Walls.from_grid("tiles", solid=[values[0], values[-1]])

    game = Simulation(Map).game
    for value in values:
        game.tiles[:, :] = values[1]
        game.tiles[1, 1] = value
        assert game.usual.blocks((1.5, 0.5), (1.5, 1.5)) == ((value > 0) != (values[1] > 0))
        assert game.chosen.blocks((1.5, 0.5), (1.5, 1.5)) == (value in (values[0], values[-1]))
