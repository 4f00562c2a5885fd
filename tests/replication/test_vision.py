"""Walls, line of sight and fog of war: nothing well hidden is sent, and nothing pops in."""

import math
import random

import cheats
import numpy as np
import pytest
from arena import Controls
from support import frames, joined, own
from taps import Tap

import tickwire as tw
from tickwire.demos.deathmatch import level
from tickwire.demos.deathmatch.entities import Fighter
from tickwire.demos.deathmatch.game import Deathmatch
from tickwire.testing import Link, Simulation


def crosses(segments, a, b):
    """The plain test, for the clever one to be held to."""
    x1, y1, x2, y2 = np.array(segments, float).T

    def side(px, py, qx, qy, x, y):
        return (qx - px) * (y - py) - (qy - py) * (x - px)

    ends_apart = side(*a, *b, x1, y1) * side(*a, *b, x2, y2) < 0
    return bool((ends_apart & (side(x1, y1, x2, y2, *a) * side(x1, y1, x2, y2, *b) < 0)).any())


def random_walls(rng, tiled):
    if tiled:
        rows = [[rng.random() < 0.25 for _ in range(12)] for _ in range(12)]
        squares = [(x, y) for y, row in enumerate(rows) for x, solid in enumerate(row) if solid]
        sides = ((0, 0, 1, 0), (0, 0, 0, 1), (1, 0, 1, 1), (0, 1, 1, 1))
        raw = [(x + a, y + b, x + c, y + d) for x, y in squares for a, b, c, d in sides]
        return tw.Walls.from_tiles(np.array(rows)), raw, set(squares)
    starts = [(rng.uniform(0, 12), rng.uniform(0, 12)) for _ in range(30)]
    raw = [(x, y, x + rng.uniform(-4, 4), y + rng.uniform(-4, 4)) for x, y in starts]
    return tw.Walls(raw), raw, set()


@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_walls_hide_only_what_no_move_within_reach_could_reveal(tiled, seed):
    rng, hidden = random.Random(seed), 0
    walls, raw, solid = random_walls(rng, tiled)

    def stroll(start, reach):
        turn, far = rng.uniform(0, math.tau), reach * rng.choice([1, rng.random()])
        end = start[0] + far * math.cos(turn), start[1] + far * math.sin(turn)
        return start if crosses(raw, start, end) else end

    for _ in range(300):
        a, b = [(rng.uniform(-1, 13), rng.uniform(-1, 13)) for _ in range(2)]
        if {(x // 1, y // 1) for x, y in (a, b)} & solid:
            continue
        assert walls.blocks(a, b) == crosses(raw, a, b)
        reaches = rng.uniform(0, 1.5), rng.uniform(0, 1.5)
        if walls.hides(*a, reaches[0], *b, reaches[1]):
            hidden += 1
            assert all(
                crosses(raw, stroll(a, reaches[0]), stroll(b, reaches[1])) for _ in range(15)
            )
    assert hidden > 30


@pytest.mark.parametrize(
    "segments",
    [
        [(0, -9, 0, 9)],
        [(0, y, 0, y + 1) for y in range(-9, 9)],
        [(0, -9, 0, 0.5), (0, -0.5, 0, 9)],
        [(0, -9, 0, 0.1 + 0.2), (-1, 0.3, 1, 0.3), (0.5, 0.3, 0.5, 9)],
        [(-1, -9, 0.1, 1), (-1, 9, 0.1, -1)],
        [(4, -1, 6, -1), (6, -1, 6, 1), (6, 1, 4, 1), (4, 1, 4, -1)],
    ],
    ids=["one", "end to end", "overlapping", "by a T", "crossing", "a closed cell"],
)
def test_walls_that_meet_are_one_wall(segments):
    assert tw.Walls(segments).hides(-5, 0, 3, 5, 0, 3)
    assert not tw.Walls(segments[: len(segments) // 2]).hides(-5, 0, 3, 5, 0, 3)


def test_a_thing_in_a_solid_tile_or_on_its_face_is_seen_from_its_open_side_only():
    walls = tw.Walls.from_tiles("\r\n.XX.\r\n.XX.\r\n.XX.\r\n", 10, solid="X", origin=(100, 0))
    assert not walls.hides(105, 15, 0, 115, 15, 0)
    assert walls.hides(135, 15, 0, 115, 15, 0)
    assert walls.hides(110, 15, 1, 130, 15, 1)
    assert walls.blocks((105, 15), (111, 15))
    assert not walls.blocks((105, 15), (110, 15))


@pytest.mark.parametrize(
    ("rows", "solid"),
    [
        ("\n        .#\n        ..\n    ", None),
        ("\ufeff #\r\n  ", None),
        (np.array([[0, 7], [0, 0]]), None),
        ([["", "1"], ["", ""]], "1"),
        ([[-1, 3], [-1, -1]], 3),
    ],
)
def test_tiles_as_people_write_them(rows, solid):
    assert sorted(tw.Walls.from_tiles(rows, solid=solid).segments) == [
        (1, 0, 1, 1), (1, 0, 2, 0), (1, 1, 2, 1), (2, 0, 2, 1)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("rows", "solid"),
    [("01\n00", None), ("level.txt", None), ([b".#"], None), ([[-1, 0]], None), ([["1"]], {1})],
)
def test_tiles_that_could_be_misread_are_an_error(rows, solid):
    with pytest.raises(ValueError, match="solid="):
        tw.Walls.from_tiles(rows, solid=solid)


WALL = tw.Walls([(0, -100, 0, 0)])


class Spy(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    secret: str

    def control(self, controls, dt):
        self.x += controls.dx * 5 * dt
        self.y += controls.dy * 5 * dt

    @tw.rpc("all")
    def cough(self):
        self.game.heard.append(self.id)


class Corner(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Spy,)
    interest = tw.LineOfSight("walls", speed=5)
    walls = WALL

    wanted: Spy | None

    def __post_init__(self):
        self.heard = []

    def on_join(self, player):
        self.world.spawn(Spy(x=-1, y=-12), owner=player)


def test_a_client_that_decodes_all_it_is_sent_learns_nothing_of_an_enemy_behind_a_wall():
    def watch(antics):
        sim = Simulation(Corner, seed=1)
        enemy, rng = sim.game.world.spawn(Spy(x=1, y=-12)), random.Random(antics)
        client = sim.join(Link.named("bad"), lambda client: Controls(dy=math.sin(sim.now)))
        decoded, datagrams = cheats.wiretap(client), Tap(sim, client).received
        sim.game.wanted = enemy
        for _ in frames(sim, 8):
            enemy.x, enemy.y = rng.uniform(0.1, 9), rng.uniform(-50, -4)
            enemy.secret = str(rng.random())[: rng.randrange(9)]
            enemy.cough() if rng.random() < 0.1 else None
        assert enemy.id not in {id for _, id in decoded}
        assert (client.connected, client.game.wanted, client.game.heard) == (True, None, [])
        return datagrams

    assert watch(1) == watch(2)


@pytest.mark.parametrize("link", ["perfect", "typical", "bad"])
@pytest.mark.parametrize("who", ["the player", "the enemy", "both"])
def test_an_enemy_is_there_before_the_corner_is_turned(link, who):
    sim, client = joined(Corner, link)
    walking = who != "the player"
    enemy = sim.game.world.spawn(Spy(x=0.2 if walking else 30, y=-12 if walking else 2))
    if who == "the enemy":
        sim.game.world.get(own(client, Spy).id).teleport(x=-30, y=2)
    sim.run(1)
    assert client.view.get(enemy.id) is None
    client.update(Controls(dy=who != "the enemy"))
    for _ in frames(sim, 5):
        enemy.y += 5 / 60 * walking
        if (seen := client.view.get(enemy.id)) is not None:
            break
    me = own(client, Spy)
    assert WALL.blocks((me.x, me.y), (seen.x, seen.y))


def test_faking_a_slow_link_shows_only_so_much():
    sim, client = joined(Corner, Link(rtt=3))
    enemy = sim.game.world.spawn(Spy(x=1, y=-5))
    sim.game.world.get(own(client, Spy).id).teleport(y=-5)
    sim.run(10)
    assert client.view.get(enemy.id) is None


def test_walls_can_be_changed_and_a_mistake_in_them_hides_everything(caplog):
    sim, client = joined(Corner, raise_errors=False)
    enemy = sim.game.world.spawn(Spy(x=1, y=-12))
    for walls, visible in ((WALL, False), (None, True), ([1], False), (tw.Walls([]), True)):
        sim.game.walls = walls
        sim.run(0.5)
        assert (client.view.get(enemy.id) is not None) == visible
    assert "needs Corner.walls to be a tw.Walls" in caplog.text


def test_a_players_bullets_do_not_look_round_corners():
    class Bullet(tw.Entity):
        x: float
        y: float

    sim, client = joined(type("Game", (Corner,), {"entities": (Spy, Bullet)}))
    enemy = sim.game.world.spawn(Spy(x=1, y=-12))
    sim.game.world.spawn(Bullet(x=2, y=-12), owner=sim.game.players[0])
    sim.run(0.5)
    assert (len(client.view.all(Bullet)), client.view.get(enemy.id)) == (1, None)


@pytest.mark.slow
def test_in_the_deathmatch_fighters_are_hidden_and_none_pops_in():
    def play(client):
        for event in client.events if client.player else ():
            if isinstance(event, tw.Spawned) and isinstance(foe := event.entity, Fighter):
                me = own(client, Fighter)
                if foe is not me and sim.now > 3:
                    arrivals.append(level.WALLS.blocks((me.x, me.y), (foe.x, foe.y)))
        return client.player and client.game.autopilot(client.player)

    class Wandering(Deathmatch):
        def hurt(self, victim, damage, by):
            """Nobody dies, since a respawn does appear from nowhere."""

        def autopilot(self, player):
            turn = math.sin(self.tick // 40 * 12.9898 * player.id) * 1000
            return self.controls(dx=math.cos(turn), dy=math.sin(turn))

    sim, arrivals, counts = Simulation(Wandering(bots=5), seed=1), [], []
    client = sim.join(Link.named("bad"), play)
    for _ in range(240):
        sim.run(0.5)
        counts.append(len(client.view.all(Fighter)) - 1)
    assert (len(arrivals) > 20, all(arrivals)) == (True, True)
    assert np.mean(counts) < 3


class Unit(tw.Entity):
    x: float
    z: float
    team: int
    sight: float = tw.field(default=10, audience="server")


class War(tw.Game):
    tick_rate = 20
    entities = (Unit,)
    interest = tw.FogOfWar("sight", speed=2, team="team", plane="xz", walls="walls")
    walls = None


@pytest.mark.parametrize("walls", [None, tw.Walls([(50, -20, 50, 120)])])
def test_fog_of_war_shows_what_the_team_sees_and_little_more(walls):
    sim, rng = Simulation(War), random.Random(1)
    sim.game.walls = walls
    clients = [sim.join() for _ in range(3)]
    sim.run(1)
    players, units = sim.game.players, []
    for number in range(90):
        owner = players[number % 3] if number < 30 else None
        team = [1, 1, 2][number % 3] if owner else 0
        units.append(sim.game.world.spawn(Unit(team=team, sight=rng.choice([0, 5, 15])), owner))
    for _ in range(5):
        for unit in units:
            unit.teleport(x=rng.uniform(0, 100), z=rng.uniform(0, 100))
        sim.run(0.5)
        for client, team in zip(clients, (1, 1, 2), strict=True):
            for unit in units:
                place = (unit.x, unit.z)
                beyond = min(
                    math.dist((each.x, each.z), place) - each.sight
                    if each.sight and not (walls and walls.blocks((each.x, each.z), place))
                    else math.inf
                    for each in units
                    if each.team == team
                )
                if unit.team == team or beyond <= 0.6:
                    assert client.view.get(unit.id)
                elif beyond > 0.75:
                    assert not client.view.get(unit.id)


def test_in_fog_what_has_a_team_and_no_position_is_the_teams_secret():
    class Bank(tw.Entity):
        team: int

    sim, client = joined(type("Game", (War,), {"entities": (Unit, Bank)}))
    sim.game.world.spawn(Unit(team=1), owner=sim.game.players[0])
    for team in (1, 2):
        sim.game.world.spawn(Bank(team=team))
    sim.run(0.5)
    assert [bank.team for bank in client.view.all(Bank)] == [1]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tw.LineOfSight([(0, 0, 1, 1)], speed=1), "needs a tw.Walls"),
        (lambda: tw.LineOfSight(WALL, speed=-1), "speed of 0 or more"),
        (lambda: tw.LineOfSight(WALL, speed=1), "numbers named x and y"),
        (lambda: tw.FogOfWar("site", speed=1, plane="xz"), "no entity has an attribute"),
        (lambda: tw.FogOfWar(5, speed=1, team="side", plane="xz"), "no entity has a field"),
        (lambda: tw.Walls([(0, 0, 1)]), r"a wall is \(x1"),
        (lambda: tw.Walls([(0, 0, 1, math.nan)]), "must lie within"),
    ],
)
def test_a_mistake_fails_at_import(make, words):
    with pytest.raises((tw.DeclarationError, ValueError), match=words):
        type("Game", (War,), {"interest": make()})


def test_a_long_winding_wall_and_a_far_one_are_searched_whole():
    zigzag = [((-1) ** n, n / 20, -((-1) ** n), (n + 1) / 20) for n in range(-150, 150)]
    far = [(9000, -5, 9000, 5)]
    assert tw.Walls(zigzag + far).hides(-20, 0.01, 7, 20, 0.02, 7)
    assert not tw.Walls(zigzag[:280] + far).hides(-20, 0.01, 7, 20, 0.02, 7)
    assert tw.Walls(zigzag + far).blocks((8000, -800), (10000, 800))


@pytest.mark.parametrize("follows_grid", [False, True])
def test_snapshots_hide_just_what_the_walls_do_while_those_change(follows_grid):
    """The server tries first the wall that last hid each entity, which may since have gone."""
    rng = random.Random(1)

    class Mote(tw.Entity):
        x: float
        y: float

    class Cave(tw.Game):
        entities = (Mote,)
        tiles: tw.Grid[int] = tw.grid(16, 16, max=1)
        interest = tw.LineOfSight("tiles" if follows_grid else "walls", speed=0, size=0.3)
        walls = None

    sim = Simulation(Cave)
    client, game, hidden = sim.join(), sim.game, 0
    motes = [game.world.spawn(Mote(x=rng.uniform(0, 16), y=rng.uniform(0, 16))) for _ in range(60)]
    sim.run(0.3)
    for _ in range(12):
        game.tiles.array[:] = [[rng.random() < 0.15 for _ in range(16)] for _ in range(16)]
        game.walls = tw.Walls.from_tiles(game.tiles.array.T)
        game.players[0].viewpoint = eye = (rng.uniform(7, 9), rng.uniform(7, 9))
        sim.run(0.25)
        shown = [each.id for each in motes if not game.walls.hides(*eye, 0, each.x, each.y, 0.3)]
        assert [each.id for each in client.view.all(Mote)] == shown
        hidden += len(motes) - len(shown)
    assert 100 < hidden < 600
