"""A ferry crosses a border, with cargo and a player on board."""

import pytest

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link


class Controls(tw.Input):
    dx: int = 0


class Ferry(tw.Entity):
    x: float = 0
    y: float = 500
    speed: float = 0

    def step(self, dt):
        self.x += self.speed * dt


class Cargo(tw.Entity):
    x: float = tw.field(min=0, max=2000)
    y: float = 500


class Sailor(tw.Entity):
    x: float = 0
    y: float = 500

    def control(self, controls, dt):
        self.x += controls.dx

    @tw.rpc("server")
    def take(self, cargo: Cargo):
        cargo.attach(self)
        cargo.y += 3


class Strait(tw.Game):
    tick_rate = send_rate = 30
    controls, entities = Controls, (Ferry, Cargo, Sailor)
    interest = tw.Radius(150)
    zones = tw.Zones((0, 0, 2000, 1000), (2, 1))

    def on_join(self, player):
        self.world.spawn(Sailor(x=900), player)


@pytest.fixture
def world():
    with SimulatedWorld(Strait, 1) as world:
        world.add_node()
        world.run(3)
        world.client = world.join(Link.named("typical"), fps=30)
        world.run(3)
        yield world


def owned(world, cls):
    return [e for game in world.games for e in game.world.all(cls) if game.zone.owns(e)]


@pytest.mark.parametrize(
    "offset", [80, *(pytest.param(n, marks=pytest.mark.slow) for n in (-80, 500))]
)
def test_riders_keep_their_places_across_a_border(world, offset):
    (sailor,) = owned(world, Sailor)
    ferry = sailor.world.spawn(Ferry(x=900 - abs(offset)))
    cargo = sailor.world.spawn(Cargo(x=ferry.x + offset + 10))
    sailor.x = ferry.x + offset
    cargo.attach(ferry)
    sailor.attach(ferry)
    world.run(0.5)
    first, ferry.speed = ferry.game, 200
    for _ in range(120):
        world.run(1 / 30)
        for each in owned(world, Cargo):
            assert each.game.zone.owns(each.attached_to)
        for game in world.games:
            for each in game.world.all(Cargo) + game.world.all(Sailor):
                assert each.x - each.attached_to.x == pytest.approx(
                    offset + 10 * (each.id == cargo.id)
                )
    assert [each.game is first for each in owned(world, tw.Entity)] == [False] * 3
    if offset < 150:
        (seen,) = world.client.view.all(Sailor)
        assert seen.x - seen.attached_to.x == pytest.approx(offset)


def test_attaching_a_ghost_takes_effect_in_its_own_zone(world):
    (sailor,) = owned(world, Sailor)
    east = next(game for game in world.games if game is not sailor.game)
    east.world.spawn(Cargo(x=1030))
    world.run(1)
    world.client.view.all(Sailor)[0].take(world.client.view.all(Cargo)[0])
    world.run(1)
    sailor.x -= 400
    world.run(1)
    (cargo,) = owned(world, Cargo)
    assert (cargo.x, cargo.y, cargo.attached_to) == (630, 503, sailor)
