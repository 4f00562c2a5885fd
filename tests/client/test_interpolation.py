import math
from itertools import pairwise

import pytest
from support import joined

import tickwire as tw
from tickwire.testing import Link


class Top(tw.Entity):
    x: float = tw.field(step=0.001)
    speed: float
    heading: float = tw.angle(turn=360, step=0.1)
    spin: tw.Quaternion = tw.rotation()
    health: int = 100

    def step(self, dt):
        self.x += self.speed * dt


class Tops(tw.Game):
    send_rate = 10
    entities = (Top,)


def watch(sim, client, entity, name, seconds):
    drawn = []
    for _ in range(round(seconds * 60)):
        sim.run(1 / 60)
        if seen := client.view.get(entity.id):
            drawn.append(getattr(seen, name))
    return drawn


def settled_top(link=None, **fields):
    sim, client = joined(Tops, link)
    top = sim.game.world.spawn(Top(**fields))
    sim.run(4)
    return sim, client, top


def test_steady_movement_is_drawn_steadily_between_snapshots():
    sim, client, top = settled_top(Link(rtt=0.1, jitter=0.01), speed=6)
    steps = [b - a for a, b in pairwise(watch(sim, client, top, "x", 5))]
    assert steps == pytest.approx([0.1] * len(steps), abs=0.02)


def test_drawn_time_never_runs_backward():
    sim, client, top = settled_top("awful", speed=6)
    drawn = watch(sim, client, top, "x", 30)
    assert drawn == sorted(drawn)


def test_movement_after_a_rest_starts_when_it_started():
    sim, client, top = settled_top(Link(rtt=0.1))
    sim.run(-sim.game.tick % 6 / 60)
    began, top.speed = sim.game.tick, 60
    for _ in range(60):
        sim.run(1 / 60)
        expected = max(client.view.time - began, 0)
        assert client.view.get(top.id).x == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("start", "end"), [(359, 1), (1, 359), (179, -179)])
def test_an_angle_is_drawn_the_short_way_in_the_games_own_range(start, end):
    sim, client, top = settled_top(heading=start)
    top.heading = end
    drawn = watch(sim, client, top, "heading", 1)
    assert len(set(drawn)) > 4
    assert all(min(abs(angle - start), abs(angle - end)) <= 1.001 for angle in drawn)
    assert drawn[-1] == end


def test_a_rotation_is_drawn_the_short_way_and_stays_a_rotation():
    sim, client, top = settled_top()
    top.spin = (0, 0, -math.sin(0.2), -math.cos(0.2))
    drawn = watch(sim, client, top, "spin", 1)
    assert len(set(drawn)) > 4
    assert all(math.hypot(*q) == pytest.approx(1) and abs(q.w) > 0.979 for q in drawn)


def test_whole_numbers_are_not_interpolated():
    sim, client, top = settled_top()
    top.health = 50
    assert set(watch(sim, client, top, "health", 1)) == {100, 50}


def test_a_teleport_whose_packet_is_lost_draws_nothing_in_between():
    link = Link(rtt=0.1)
    sim, client, top = settled_top(link, speed=1)
    top.teleport(x=1000)
    link.down.loss = 1
    drawn = watch(sim, client, top, "x", 0.15)
    link.down.loss = 0
    drawn += watch(sim, client, top, "x", 1)
    assert all(x < 10 or x >= 1000 for x in drawn)
    assert drawn[-1] > 1000


def test_spawns_and_despawns_are_on_the_drawn_timeline():
    sim, client = joined(Tops, Link(rtt=0.2))
    born = sim.game.tick
    top = sim.game.world.spawn(Top())
    for _ in range(120):
        if sim.game.tick == born + 30:
            sim.game.world.despawn(top)
        sim.run(1 / 60)
        if client.view.get(top.id):
            assert born < client.view.time < born + 37
        else:
            assert not born + 6 < client.view.time < born + 30
