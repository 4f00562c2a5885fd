"""A step depends only on the fields, so physics works in every mode."""

import itertools
import random

import pytest
from physics_games import (
    Block,
    Driver,
    Marble,
    Thing,
    Thrust,
    box_of_walls,
    game_of,
    scene,
    state_of,
    step,
)
from pymunk import Vec2d

import tickwire as tw
from tickwire import physics
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link, Simulation

STEADY = Link(rtt=0.15)


class Wedge(Thing):
    tied: Thing | None = None
    body = physics.RigidBody(
        physics.Polygon([(-20, 10), (20, 10), (0, -20)], 1),
        tw.Circle(8, offset=(0, -20)),
        elasticity=0.4,
        gravity_scale=0.5,
        joints=[physics.DistanceJoint("tied", 60, slack=True)],
    )

    def on_contact(self, contact):
        self.spin += 0.01 * contact.normal.x


def heap(rng, count, x=0):
    def any_of(scale):
        return Vec2d(rng.uniform(-scale, scale), rng.uniform(-scale, scale))

    types = [Block, Marble, Wedge] * count
    return [
        types[n](pos=any_of(70) + Vec2d(x, 200), vel=any_of(200), angle=rng.random())
        for n in range(count)
    ]


def load(things, states):
    for each, state in zip(things, states, strict=True):
        each.pos, each.vel, each.angle, each.spin = state


@pytest.mark.parametrize("gravity", [(0, 0), (0, 900)])
def test_a_step_is_the_same_whatever_came_before_it(gravity):
    """Random rollbacks, and a new space, each give the straight run's states to the last bit."""
    options = {"walls": box_of_walls(300), "gravity": gravity, "max_iterations": 20}

    def new_world():
        game = scene(*(things := heap(random.Random(1), 9)), **options)
        things[2].tied = things[0]
        return game, things

    (game, things), rng = new_world(), random.Random(2)
    history = [list(map(state_of, things))]
    for _ in range(90):
        step(game)
        history.append(list(map(state_of, things)))
    for attempt in range(40):
        game, things = new_world() if attempt % 10 == 9 else (game, things)
        start = rng.randrange(86)
        load(things, history[start])
        for tick in range(start + 1, start + rng.randint(2, 5)):
            step(game)
            assert repr(list(map(state_of, things))) == repr(history[tick])


def test_a_step_does_not_depend_on_bodies_that_are_out_of_reach():
    options = {"walls": box_of_walls(3000), "max_iterations": 20}
    near, same, far = (heap(random.Random(seed), 6, x) for seed, x in ((1, 0), (1, 0), (2, 900)))
    part = scene(*near, **options)
    whole = scene(*(each for pair in zip(far, same, strict=True) for each in pair), **options)
    for _ in range(40):
        step(part), step(whole)
        assert list(map(state_of, near)) == list(map(state_of, same))


def yard(block=Block, **members):
    def on_start(self):
        for n in range(3):
            self.world.spawn(block(pos=(-60 + 45 * n, 10 * n)))
        self.world.spawn(Marble(pos=(100, 10)))

    def on_join(self, player):
        self.world.spawn(Driver(pos=(-150, 25 - 25 * player.id)), owner=player)

    members = {"on_start": on_start, "on_join": on_join, **members}
    return game_of(Driver, block, Marble, walls=box_of_walls(200), members=members)


def states(world):
    return [state_of(each) for each in world.all(Thing)]


@pytest.mark.slow
def test_a_player_pushes_predicted_bodies_with_no_correction_and_rest_costs_nothing():
    with Simulation(yard(), seed=1) as sim:
        client = sim.join(link := Link(rtt=0.15))
        sim.run(2)
        before, idle, corrections = (
            states(sim.game.world),
            link.bytes_down,
            client.stats.corrections,
        )
        sim.run(1)
        idle = link.bytes_down - idle
        client.update(Thrust(dx=1))
        sim.run(2)
        assert all(a != b for a, b in zip(before, states(sim.game.world), strict=True))
        client.update(Thrust())
        sim.run(7)
        assert client.stats.corrections == corrections
        resting, sent = states(sim.game.world), link.bytes_down
        sim.run(1)
        assert states(sim.game.world) == resting == states(client.view)
        assert link.bytes_down - sent <= 1.1 * idle


def test_a_body_that_is_not_predicted_is_an_obstacle_where_it_is_drawn():
    class Boulder(Thing):
        body = physics.RigidBody(tw.Box(40, 400), mass=1e6, damping=0.01)

    with Simulation(yard(Boulder), seed=1) as sim:
        client = sim.join(STEADY)
        sim.run(1)
        client.update(Thrust(dx=1))
        for _ in range(90):
            sim.run(1 / 60)
            assert client.view.all(Driver)[0].pos.x < -95
        assert client.view.all(Driver)[0].pos.x > -105


def test_a_player_who_carries_a_body_into_others_is_not_corrected():
    with Simulation(yard(), seed=1) as sim:
        client = sim.join(STEADY)
        sim.run(0.7)
        world = sim.game.world
        (driver,), (marble,) = world.all(Driver), world.all(Marble)
        marble.attach(driver)
        marble.pos = driver.pos + Vec2d(25, 0)
        sim.run(1)
        corrections = client.stats.corrections
        client.update(Thrust(dx=1))
        sim.run(1)
        (driver,), (marble,) = client.view.all(Driver), client.view.all(Marble)
        assert (marble.pos - driver.pos).length == pytest.approx(25, abs=0.1)
        assert world.all(Block)[0].pos.x > -30 and client.stats.corrections == corrections


def test_a_bounce_is_heard_once_and_before_the_server_has_it():
    heard = []

    class Bell(Block):
        def on_contact(self, contact):
            if isinstance(contact.other, Driver) and contact.speed > 150:
                self.ring()

        @tw.effect
        def ring(self):
            heard.append(sim.game.world.get(self.id).vel)

    with Simulation(yard(Bell), seed=1) as sim:
        client = sim.join(STEADY)
        sim.run(2)
        client.update(Thrust(dx=1))
        sim.run(1.2)
    assert heard == [(0, 0)]


def test_a_large_correction_is_drawn_at_a_steady_speed_and_velocity_is_not_faded():
    with Simulation(yard(), seed=1) as sim:
        client = sim.join(STEADY)
        sim.run(1)
        drawn, marble = client.view.all(Marble)[0], sim.game.world.all(Marble)[0]
        marble.pos, marble.vel, path = marble.pos + Vec2d(0, 30), (3, 0), [drawn.pos.y]
        for _ in range(60):
            sim.run(1 / 60)
            path.append(drawn.pos.y)
            assert drawn.vel.x > 0.5 or path[-1] == path[0]
        assert path[-1] - path[0] == pytest.approx(30)
        assert max(b - a for a, b in itertools.pairwise(path)) == pytest.approx(3 * 20 / 60, 0.01)


def test_another_player_with_no_momentum_is_not_drawn_far_past_their_stop():
    class Walker(Thing):
        predicted_by = "all"
        body = physics.RigidBody(tw.Circle(10))

        def control(self, controls, dt):
            self.vel = (controls.dx * 200, 0)

    def on_join(self, player):
        self.world.spawn(Walker(pos=(0, 900 * player.id)), owner=player)

    with Simulation(game_of(Walker, members={"on_join": on_join}), seed=1) as sim:
        walker, watcher = sim.join(STEADY), sim.join(STEADY)
        sim.run(1)
        (seen,) = [each for each in watcher.view.all(Walker) if each.owner is not watcher.player]
        for dx in (1, 0, 1):
            walker.update(Thrust(dx=dx))
            sim.run(0.6)
        walker.update(Thrust())
        farthest = max(sim.run(1 / 60) or seen.pos.x for _ in range(60))
        assert 0 <= farthest - seen.pos.x < 200 * 0.13


def wander(seed):
    rng, held = random.Random(seed), Thrust()

    def play(_):
        nonlocal held
        if rng.random() < 0.1:
            held = Thrust(dx=rng.choice((-1, 1, 1)), dy=rng.randint(-1, 1))
        return held

    return play


def test_peers_that_roll_back_agree_and_so_does_one_who_joins_late():
    with Simulation(yard(), seed=1, mode="rollback", players=2) as sim:
        peers = [sim.join(Link.named("typical"), wander(seed)) for seed in range(2)]
        sim.run(2)
        peers.append(sim.join(Link.named("typical"), wander(2)))
        sim.run(2)
        assert all(peer.connected and peer.error is None for peer in peers)
        assert peers[0].stats.corrections > 3 and peers[2].view.all(Block)[0].pos.x != -60


def test_a_new_host_carries_on_with_the_bodies_in_motion():
    with Simulation(yard(host_migration=True), seed=1) as sim:
        host, guest = sim.join(host=True), sim.join(Link(rtt=0.05))
        sim.run(1.5)
        sim.game.world.all(Marble)[0].vel = (0, 100)
        sim.run(0.2)
        host.close()
        sim.run(2)
        (marble,) = guest.view.all(Marble)
        assert guest.connected and marble.pos.y == pytest.approx(10 + 75, abs=5)


def test_a_saved_game_goes_on_as_if_it_had_not_stopped(tmp_path):
    with Simulation(yard(), save=tmp_path / "yard") as sim:
        sim.game.world.all(Block)[0].vel = (400, 30)
        sim.run(0.3)
    step(before := sim.game, 30)
    with Simulation(yard(), save=tmp_path / "yard") as sim:
        step(sim.game, 30)
        assert states(sim.game.world) == states(before.world)


@pytest.mark.slow
def test_a_body_crosses_between_zones_and_knocks_another_on():
    def on_start(self):
        self.world.spawn(Marble(pos=(1100, 500)))

    def on_join(self, player):
        self.world.spawn(Driver(pos=(900, 500)), owner=player)

    members = {"on_start": on_start, "on_join": on_join, "interest": tw.Radius(300)}
    game = game_of(Driver, Marble, members=members | {"zones": tw.Zones((0, 0, 2000, 999), (2, 1))})
    with SimulatedWorld(game, 1) as world:
        world.add_node()
        while len(world.games) < 2:
            world.run(0.5)
        client = world.join(Link(rtt=0.05))
        world.run(2)
        corrections = client.stats.corrections
        client.update(Thrust(dx=1))
        world.run(1.5)
        (driver,), (marble,) = client.view.all(Driver), client.view.all(Marble)
        assert marble.pos.x > driver.pos.x > 1150
        assert client.stats.corrections - corrections <= 1
