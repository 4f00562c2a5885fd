"""Random scenes of rigid bodies, which players and the game spawn, despawn, carry and teleport.

Each is played under a server and between rollback peers. A pause then stops it in mid-motion, and
every screen must show the same bodies in the same places.
"""

import random

import pytest
from physics_games import box_of_walls
from pymunk import Vec2d

import tickwire as tw
from tickwire import physics
from tickwire.testing import Link, Simulation

SIZE = 160
ACTS = ("throw", "grab", "blink", "zap", "dig")


class Moves(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=0.25)
    dy: float = tw.field(min=-1, max=1, step=0.25)
    act: bool = tw.press()
    which: int = tw.field(min=0, max=len(ACTS) - 1)


def anywhere(rng):
    return Vec2d(rng.uniform(-100, 100), rng.uniform(-100, 100))


def make_game(seed):
    rng = random.Random(seed)
    sharing = ["all", tw.Near(90), "nobody"][seed % 3]

    class Solid(tw.Entity):
        pos: Vec2d = tw.field(step=0.01)
        vel: Vec2d = tw.field(step=0.01)
        angle: float = tw.angle(turn=rng.choice([360, tw.math.tau]))
        spin: float = tw.field(step=0.001)

    class Prop(Solid):
        predicted_by = sharing
        body = physics.RigidBody(
            rng.choice([tw.Circle("size"), tw.Box("size", 20), tw.Capsule(6, "size")]),
            elasticity=rng.choice([0, 0.8]),
            damping=0.5,
            joints=[physics.DistanceJoint("tied_to", 50, slack=True)],
        )

        size: float = tw.field(default=12, glide=False)
        tied_to: Solid | None
        hits: int

        def on_contact(self, contact):
            self.hits += contact.speed > 50

    class Ferry(Solid):
        predicted_by = sharing
        body = physics.RigidBody(tw.Box(60, 12), kind="kinematic")

        def step(self, dt):
            if abs(self.pos.x) > 80:
                self.vel = (-40 if self.pos.x > 0 else 40, 0)

    class Mover(Solid):
        predicted_by = "owner" if sharing == "nobody" else sharing
        body = physics.RigidBody(tw.Circle(14), mass=3, damping=0.3)

        def control(self, controls, dt):
            self.body.apply_force((controls.dx * 2000, controls.dy * 2000))
            if controls.act:
                getattr(self, ACTS[controls.which])()

        def nearest(self):
            props = self.world.all(Prop)
            return min(props, key=lambda each: (each.pos - self.pos).length, default=None)

        def throw(self):
            self.world.spawn(Prop(pos=self.pos * 0.7, vel=anywhere(self.game.random)))

        def grab(self):
            if (prop := self.nearest()) is not None:
                prop.attach(None if prop.attached_to is self else self)

        def blink(self):
            self.teleport(pos=anywhere(self.game.random))

        def zap(self):
            if (prop := self.nearest()) is not None:
                self.world.despawn(prop)

        def dig(self):
            cell = self.game.random.randrange(4), self.game.random.randrange(4)
            self.game.tiles[cell] = 1 - self.game.tiles[cell]

    class Scene(tw.Game):
        controls, entities = Moves, (Prop, Ferry, Mover)
        space = physics.Space(
            [*box_of_walls(SIZE), tw.Walls.from_grid("tiles")],
            gravity=rng.choice([(0, 0), (0, 500)]),
            substeps=rng.choice([1, 1, 2]),
            max_iterations=30,
        )

        tiles: tw.Grid[int] = tw.grid(4, 4, max=1, cell=32)
        is_meddling: bool = True

        def on_start(self):
            self.world.spawn(Ferry(pos=(0, 60), vel=(40, 0), spin=self.random.choice([0, 0.5])))
            for _ in range(3):
                self.world.spawn(Prop(pos=anywhere(self.random)))

        def on_join(self, player):
            self.world.spawn(Mover(pos=anywhere(self.random)), owner=player)

        def predicted_step(self, dt):
            self.space.step(dt)

        def step(self, dt):
            if dt and self.is_meddling and self.random.random() < 0.1:
                self.meddle(self.random)

        def meddle(self, rng):
            """What no client can foresee."""
            props, roll = self.world.all(Prop), rng.randrange(6)
            if len(props) < 3 or roll == 0:
                self.world.spawn(Prop(pos=anywhere(rng)))
                return
            prop, other = rng.choice(self.world.all(Solid)), rng.choice(props)
            if roll == 1 or len(props) > 6:
                self.world.despawn(other)
            elif roll == 2:
                other.teleport(pos=anywhere(rng))
            elif roll == 3:
                other.size = rng.randint(8, 24)
            elif roll == 4:
                other.tied_to = rng.choice([None, prop])
            elif not isinstance(prop, Prop):
                other.attach(rng.choice([None, prop]))

        @tw.rpc("server")
        def pause(self):
            self.time_scale = 0

    return Scene, Solid


class Bot:
    def __init__(self, seed):
        self.rng, self.held, self.is_idle = random.Random(seed), (0, 0), False

    def __call__(self, client):
        if self.is_idle:
            return Moves()
        if self.rng.random() < 0.1:
            self.held = self.rng.uniform(-1, 1), self.rng.uniform(-1, 1)
        act, which = self.rng.random() < 0.05, self.rng.randrange(len(ACTS))
        return Moves(dx=self.held[0], dy=self.held[1], act=act, which=which)


def assert_same(shown, true, Solid):
    assert [each.id for each in shown.all(Solid)] == [each.id for each in true.all(Solid)]
    for ours, theirs in zip(shown.all(Solid), true.all(Solid), strict=True):
        assert (ours.pos - theirs.pos).length < 0.5, (ours, theirs)
        assert (ours.vel - theirs.vel).length < 0.05, (ours, theirs)
        assert getattr(ours, "hits", 0) == getattr(theirs, "hits", 0)
        assert getattr(ours.attached_to, "id", 0) == getattr(theirs.attached_to, "id", 0)


def play(sim, seed):
    """Two play, a third joins late, and then the game is paused."""
    clients = [sim.join(Link.named("bad"), Bot(seed * 3 + n), fps=(60, 23)[n]) for n in range(2)]
    sim.run(1.5)
    clients.append(sim.join(Link.named("bad"), Bot(seed * 3 + 2), fps=30))
    sim.run(2)
    clients[0].game.pause()
    sim.run(2)
    assert all(each.connected and each.game.time_scale == 0 for each in clients)
    return clients


def seeds(quick=None, slow=None):
    marks = {quick: (), slow: pytest.mark.slow}
    return [pytest.param(n, marks=marks.get(n, pytest.mark.soak)) for n in range(60)]


@pytest.mark.parametrize("seed", seeds(quick=1, slow=2))
def test_every_client_comes_to_the_servers_bodies(seed):
    Scene, Solid = make_game(seed)
    with Simulation(Scene, seed) as sim:
        for client in play(sim, seed):
            assert_same(client.view, sim.game.world, Solid)
            assert client.game.tiles.tolist() == sim.game.tiles.tolist()


@pytest.mark.parametrize("seed", seeds(slow=0))
def test_peers_that_roll_back_agree(seed):
    Scene, Solid = make_game(seed)
    with Simulation(Scene, seed, mode="rollback", players=2) as sim:
        first, *others = play(sim, seed)
        assert first.stats.corrections
        for peer in others:
            assert_same(peer.view, first.view, Solid)


@pytest.mark.parametrize("seed", seeds(quick=0))
def test_a_lone_player_who_predicts_every_body_is_never_corrected(seed):
    Scene, _ = make_game(seed * 3)
    with Simulation(Scene, seed) as sim:
        client = sim.join(Link(rtt=0.15), bot := Bot(seed))
        bot.is_idle = True
        sim.run(1)
        sim.game.is_meddling = False
        sim.run(0.5)
        before, bot.is_idle = client.stats.corrections, False
        sim.run(3)
        assert client.stats.corrections == before, client.mispredictions[-1]
