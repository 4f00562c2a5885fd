import math
from itertools import pairwise

import cheats
import pytest
from support import frames, joined, run_until

import tickwire as tw
from tickwire.game.history import ViewTime
from tickwire.replication.input_commands import plain_moment
from tickwire.testing import Link, Simulation


class Aim(tw.Input):
    x: float = tw.field(step=1e-6)
    y: float = tw.field(step=1e-6)
    fire: bool = tw.press()


class Target(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def step(self, dt):
        turn = self.game.tick * dt * 6
        self.x, self.y = 10 * math.cos(turn), 10 * math.sin(turn)


class Gun(tw.Entity):
    def control(self, controls, dt):
        if controls.fire and self.world.is_authority:
            seen = self.world.as_seen_by(self.owner)
            assert self in seen.all(Gun)
            (then,), (now,) = seen.all(Target), self.world.all(Target)
            aim = (controls.x, controls.y)
            self.game.misses.append([math.dist(aim, (each.x, each.y)) for each in (then, now)])


class Range(tw.Game):
    send_rate = 30
    controls = Aim
    entities = (Gun, Target)

    def on_start(self):
        self.misses = []
        self.world.spawn(Target())

    def on_join(self, player):
        self.world.spawn(Gun(), owner=player)


def shoot(link, fps=60, game=Range):
    def play(client):
        for target in client.view.all(Target):
            return Aim(x=target.x, y=target.y, fire=client.stats.frames % (fps // 10) == 0)
        return None

    sim = Simulation(game, seed=3)
    sim.join(link, play, fps)
    sim.run(20)
    assert len(sim.game.misses) > 170
    return sim, *zip(*sim.game.misses, strict=True)


@pytest.mark.parametrize("fps", [20, 60, 240])
@pytest.mark.parametrize("link", ["perfect", "typical", "bad"])
def test_the_server_rewinds_a_fast_target_to_where_it_was_drawn(link, fps):
    _, rewound, present = shoot(Link.named(link), fps)
    assert max(rewound) < 1e-5
    assert min(present) > 0.5


def test_rewind_is_capped():
    _, rewound, present = shoot(Link(rtt=0.3), game=type("Strict", (Range,), {"max_rewind": 0.2}))
    assert all(1 < then < now for then, now in zip(rewound, present, strict=True))


def test_a_call_that_runs_long_after_its_player_has_left_sees_the_present():
    class Crate(tw.Entity):
        x: float = 0

    class Yard(Range):
        entities = (Gun, Target, Crate)
        rpc_rate = 1

        def on_start(self):
            self.crates, self.seen = [self.world.spawn(Crate(x=-n)) for n in range(5)], []
            self.is_moving = False

        def step(self, dt):
            for crate in self.crates if self.is_moving else ():
                crate.x += 1000

        @tw.rpc("server")
        def look(self) -> None:
            self.seen.append([each.x for each in self.world.as_seen_by(self.caller).all(Crate)])
            self.present = [each.x for each in self.crates]

    sim, client = joined(Yard)
    for _ in range(14):
        client.game.look()
    sim.run(0.2)
    client.close()
    sim.run(0.2)
    sim.game.is_moving, before = True, len(sim.game.seen)
    sim.run(4.5)
    assert len(sim.game.seen) > before
    assert sim.game.seen[-1] == sim.game.present


def test_the_past_is_read_only_and_a_bot_sees_the_present():
    sim, *_ = shoot(Link(rtt=0.1))
    world = sim.game.world
    (target,) = world.as_seen_by(sim.game.players[0]).all(Target)
    with pytest.raises(tw.UsageError, match="read-only"):
        target.x = 0
    assert world.get(target.id).x != target.x
    assert world.as_seen_by(sim.game.add_bot()) is world


def test_the_past_has_what_has_since_gone_and_lacks_what_is_new():
    sim, *_ = shoot(Link(rtt=0.3))
    world, (player,) = sim.game.world, sim.game.players
    (old,) = world.all(Target)
    world.despawn(old)
    new = world.spawn(Target())
    sim.run(0.2)
    assert [target.id for target in world.as_seen_by(player).all(Target)] == [old.id]
    sim.run(0.5)
    assert [target.id for target in world.as_seen_by(player).all(Target)] == [new.id]


@pytest.mark.parametrize("motion", [tw.Hermite(), tw.DeadReckoning(0.3, model="acceleration")])
def test_rewind_draws_each_motion_as_the_client_did(motion):
    curved = type("Curved", (Target,), {"motion": motion})
    start = {"on_start": lambda self: (setattr(self, "misses", []), self.world.spawn(curved()))}
    _, rewound, _ = shoot(
        Link.named("bad"), game=type("G", (Range,), {"entities": (Gun, curved), **start})
    )
    assert sorted(rewound)[int(len(rewound) * 0.95)] < 1e-5


def test_the_past_has_long_values_and_local_attributes():
    class Labelled(Target):
        label: str = "x" * 300

    sim, _ = joined(type("G", (Range,), {"entities": (Gun, Target, Labelled)}), Link(rtt=0.3))
    target = sim.game.world.spawn(Labelled())
    target.radius = 3
    sim.run(2)
    sim.game.world.despawn(target)
    sim.run(0.1)
    seen = sim.game.world.as_seen_by(sim.game.players[0]).get(target.id)
    assert (seen.label, seen.radius) == ("x" * 300, 3)


@pytest.mark.parametrize("link", ["perfect", "bad", "awful"])
def test_an_honest_clients_claims_stand(link):
    sim, *_ = shoot(Link.named(link))
    inputs = sim.game.players[0].inputs
    assert inputs.false_claims <= (inputs.used // 100 if link == "awful" else 0)


@pytest.mark.parametrize(
    "lie",
    [
        lambda m: plain_moment(m.before - 40),
        lambda m: plain_moment(m.after + 20),
        lambda m: ViewTime(m.time, m.before - 50, m.after),
        lambda m: ViewTime(m.time, m.before - 1, m.after + 1),
        lambda m: ViewTime(m.time, -1000, 1 << 40),
    ],
    ids=["long ago", "not yet sent", "snapshots denied", "snapshots never made", "all time"],
)
def test_a_false_claim_is_moved_to_what_could_be_true(lie):
    sim, client = joined(Range, Link(rtt=0.1))
    (player,) = sim.game.players
    cheats.rewrite_commands(client, lambda command: setattr(command, "moment", lie(command.moment)))
    sim.run(1)
    seen = sim.game.world.as_seen_by(player)
    (target,) = seen.all(Target)
    assert player.inputs.false_claims > 45
    assert -36 <= seen.time - sim.game.tick < 0
    assert (
        math.dist(
            (target.x, target.y), (10 * math.cos(seen.time / 10), 10 * math.sin(seen.time / 10))
        )
        < 0.1
    )


class Runner(tw.Entity):
    hitbox = tw.Circle(0.3)
    x: float = 10
    y: float
    hits: int

    def step(self, dt):
        self.y = (self.game.tick % 120 - 60) * 0.25
        if self.game.tick % 120 == 0:
            self.teleport()


class Arrow(tw.Entity):
    starts_in_past = True
    x: float
    y: float

    def step(self, dt):
        self.x += 0.5
        for runner in self.world.overlap(Runner, tw.Circle(0.1), (self.x, self.y)):
            runner.hits += 1
            runner.x += 1e-6
            self.thud()
            self.world.despawn(self)
        if self.x > 40:
            self.world.despawn(self)

    @tw.effect
    def thud(self):
        self.game.thuds += 1


def archery(arrow, link, lead):
    class Bow(tw.Entity):
        def control(self, controls, dt):
            if controls.fire:
                self.world.spawn(arrow(x=controls.x, y=controls.y), owner=self.owner)

    class Butts(tw.Game):
        send_rate = 30
        controls = Aim
        entities = (Bow, arrow, Runner)
        thuds = 0

        def on_join(self, player):
            self.world.spawn(Bow(), owner=player)

    sim, client = joined(Butts, link)
    runner = sim.game.world.spawn(Runner())
    paths = []
    for _ in range(5):
        run_until(
            sim,
            lambda: (
                (seen := client.view.get(runner.id))
                and -8 < seen.y < -7
                and sim.game.tick % 120 < 60
            ),
        )
        client.update(
            Aim(x=10 - 0.5 * lead, y=client.view.get(runner.id).y + 0.25 * (lead - 1), fire=True)
        )
        paths.append([each.x for _ in frames(sim, 1.5) for each in client.view.all(arrow)])
    return runner, client, paths


@pytest.mark.parametrize("lead", [3, 12, 30])
def test_a_projectile_from_the_past_hits_what_it_hit_on_the_shooters_screen(lead):
    runner, client, paths = archery(Arrow, "bad", lead)
    assert runner.hits == client.game.thuds == 5
    assert runner.x == pytest.approx(10 + 5e-6, abs=1e-9)
    for path in paths:
        assert len(path) == pytest.approx(lead, abs=3)
        assert all(0.3 < b - a < 0.8 for a, b in pairwise(path[:-2]))
    plain = type("Plain", (Arrow,), {"starts_in_past": False})
    assert archery(plain, "bad", lead)[0].hits == 0


def test_catching_up_leaves_a_predicted_target_alone_and_a_respawned_one_in_place():
    class Post(Runner):
        predicted_by = "all"

    class Sniper(Arrow):
        def step(self, dt):
            self.game.found.append([each.y for each in self.world.all(Runner)])
            if self.world.is_authority:
                self.world.all(Runner)[0].teleport(x=50)
                self.world.despawn(self)

    class Bow(tw.Entity):
        def control(self, controls, dt):
            if controls.fire:
                self.world.spawn(Sniper())

    class Drifter(Runner):
        def step(self, dt):
            self.y += 0.25

    settings = {"controls": Aim, "entities": (Bow, Sniper, Drifter, Post)}
    settings["__post_init__"] = lambda self: setattr(self, "found", [])
    sim, client = joined(type("Butts", (tw.Game,), settings), Link(rtt=0.2))
    world, began = sim.game.world, sim.game.tick
    drifter, post = world.spawn(Drifter()), world.spawn(Post())
    world.spawn(Bow(), owner=sim.game.players[0])
    sim.run(1)
    client.update(Aim(fire=True))
    run_until(sim, lambda: sim.game.found)
    ((drifter_then, post_then),) = sim.game.found
    assert drifter_then < drifter.y - 3
    assert post_then == post.y - 0.25
    assert (drifter.x, drifter.y) == (50, (sim.game.tick - began) * 0.25)
