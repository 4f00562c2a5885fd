"""What a player keeps through a handoff, a restart of a zone, and a change of host."""

import enum
import threading

import pytest
from club_game import Club, Hero, Pet
from paths import STORED
from support import run_until

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.game.accessors import store_of
from tickwire.game.player_attributes import restore_attributes
from tickwire.testing import Simulation


class Side(enum.Enum):
    RED, BLUE = 1, 2


class Rights(enum.Flag):
    TALK, KICK = 1, 2


class Flag(tw.Entity):
    x: float = 1000
    y: float = 500
    side: Side


DATA = {"a": [1, 2.5, None, True, b"\xff"], (1, "é"): {frozenset([3])}, "r": ~Rights(0)}


class Sides(Club):
    entities, interest = (Hero, Pet, Flag), tw.Radius(200) & tw.Group("side")

    def on_start(self):
        for side in Side:
            self.world.spawn(Flag(side=side))

    def on_join(self, player):
        super().on_join(player)
        player.hero.x = 950 if self.zone.area.contains(950, 500) else 1050
        player.side, player.data, player.mine = Side.RED, DATA, [player.hero, player]
        player._lock, player.lock, player.long = threading.Lock(), threading.Lock(), [0] * 5000
        self.world.spawn(Flag(x=player.hero.x, side=Side.BLUE), owner=player)


class Zoned(Sides):
    zones = tw.Zones((0, 0, 2000, 1000), grid=(2, 1))


class Hosted(Sides):
    host_migration = True


def sides_seen(client):
    return [flag.side for flag in client.view.all(Flag) if flag.owner is None]


def check(player, client):
    assert (player.name, player.hello, player.score, player.gold) == ("Red", "Red", 3, 9)
    assert (player.side, player.data, player.mine) == (Side.RED, DATA, [player.hero, player])
    assert not any(hasattr(player, name) for name in ("_lock", "lock", "long"))
    assert (client.player.name, client.player.score, client.player.gold) == ("Red", 3, 9)
    assert sides_seen(client) == [Side.RED]


def hosted(change):
    sim = Simulation(Hosted)
    host = sim.join(host=True, hello="Host", fps=30)
    sim.run(0.5)
    client, _ = sim.join(hello="Red", fps=30), sim.join(hello="Blue", fps=30)
    sim.run(1)
    change(next(each for each in sim.game.players if each.name == "Red"))
    sim.run(1)
    old = sim.game
    host.close()
    run_until(sim, lambda: sim.game is not old and client.connected)
    sim.run(1)
    return next(each for each in sim.game.players if each.id == client.player.id), client


def earn(player):
    player.score, player.gold = 3, 9


def test_a_new_host(caplog):
    check(*hosted(earn))
    warned = [each.getMessage() for each in caplog.records if "cannot go" in each.getMessage()]
    assert [each.partition(". Nor")[0] for each in warned] == [
        "player.lock cannot go to another zone or host, since it has a value of type lock",
        "player.long cannot go to another zone or host, since it takes over 4,096 bytes",
    ]


def test_a_group_that_cannot_travel_becomes_no_group():
    player, client = hosted(lambda player: setattr(player, "side", [Side.RED, object()]))
    assert (player.side, sides_seen(client)) == (frozenset(), [])


@pytest.fixture
def world():
    with SimulatedWorld(Zoned, seed=1) as world:
        world.add_node()
        yield world


def at_home(world):
    ((game, player),) = [(game, player) for game in world.games for player in game.players]
    return game, player


def entered(world, play=None):
    client = world.join(play=play, hello="Red", fps=30)
    run_until(world, lambda: client.connected)
    world.run(1)
    return client


def cross(world):
    game, player = at_home(world)
    player.hero.x = 2000 - player.hero.x
    run_until(world, lambda: not game.players)
    world.run(0.5)
    return at_home(world)[1]


def test_a_handoff_there_and_back_shows_the_other_side_on_no_link(world):
    sent = set()

    def play(client):
        for link in client._core.router.links:
            sent.update(link.receiver.replicas)

    client = entered(world, play)
    (hidden,) = {
        f.id for g in world.games for f in g.world.all(Flag) if f.side is Side.BLUE and not f.owner
    }
    first = at_home(world)[1]
    earn(first)
    first.passing = True
    check(player := cross(world), client)
    del player.passing
    assert not hasattr(cross(world), "passing")
    assert len(sent) > 3
    assert hidden not in sent


def test_a_zone_that_restarts_from_its_checkpoint(world):
    client = entered(world)
    game, player = at_home(world)
    earn(player)
    world.run(Zoned.zones.checkpoint + 1)
    world.add_node()
    world.run(0.5)
    world.nodes[0].close()
    run_until(world, lambda: any(g.players for g in world.games) and client.connected, limit=60)
    world.run(2)
    assert at_home(world)[0] is not game
    check(at_home(world)[1], client)


def test_a_far_zone_reads_and_writes_the_fields_of_an_owner(world):
    entered(world)
    home, player = at_home(world)
    is_left = player.hero.x < 1000
    player.hero.x = 10 if is_left else 1990
    home.world.spawn(Pet(x=1990 if is_left else 10, y=500), owner=player)
    world.run(4)
    (far,) = (game for game in world.games if game is not home)
    owner = far.world.all(Pet)[0].owner
    assert (owner.name, owner.side, far.players) == ("Red", Side.RED, ())

    def step(pet, dt):
        pet.owner.score += pet.team
        pet.team = 0

    far.world.all(Pet)[0].team, player.score = 5, 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pet, "step", step)
        world.run(0.5)
    assert player.score == owner.score == 6


def test_attributes_that_were_saved_in_version_1():
    game = Simulation(Sides).game
    player = game.add_bot(hello="Bot")
    restore_attributes(player, (STORED / "player-attributes-1.bin").read_bytes(), store_of(game))
    assert (player.hello, player.side, player.data) == ("Red", Side.RED, DATA)
    assert player.mine == [player.hero, player]
