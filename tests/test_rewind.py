import math

import pytest

import tickwire as tw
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
