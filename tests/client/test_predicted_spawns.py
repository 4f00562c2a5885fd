from itertools import pairwise

import pytest
from arena import Controls, Ship
from internals import core_of
from support import frames, game_with, joined

import tickwire as tw
from tickwire.testing import Link


class Bullet(tw.Entity):
    x: float = tw.field(step=0.1)
    life: int = 60

    def step(self, dt):
        self.x += 30 * dt
        self.life -= 1
        if not self.life:
            self.world.despawn(self)


class Mine(tw.Entity):
    x: float


class Flare(Bullet):
    predicted_by = "nobody"


class Gun(Ship):
    shot = Bullet

    def control(self, controls, dt):
        super().control(controls, dt)
        if controls.fire and self.ammo:
            self.world.spawn(self.shot(x=self.x))


def armed(link, shot=Bullet, **options):
    gun = type("Gun", (Gun,), {"shot": shot})
    sim, client = joined(game_with(gun, shot), link, **options)
    sim.run(3)
    return sim, client, sim.game.world.all(gun)[0]


def fire_and_watch(sim, client, cls=Bullet, seconds=2, meddle=lambda frame: None):
    """What is drawn on each frame, and the spawn and despawn events."""
    client.update(Controls(fire=True))
    drawn, events = [], []
    for frame in frames(sim, seconds):
        meddle(frame)
        drawn.append([(each, each.x) for each in client.view.all(cls)])
        events += [type(e) for e in client.events if isinstance(e, tw.Spawned | tw.Despawned)]
    return drawn, events


def one_path(drawn):
    """The positions of the one object that was drawn, on an unbroken run of frames."""
    shown = [at for at, each in enumerate(drawn) if each]
    assert shown == list(range(shown[0], shown[-1] + 1))
    assert {len(drawn[at]) for at in shown} == {1}
    assert len({id(drawn[at][0][0]) for at in shown}) == 1
    return shown[0], [drawn[at][0][1] for at in shown]


@pytest.mark.parametrize("link", ["perfect", "typical", "bad"])
@pytest.mark.parametrize("seed", range(3))
def test_a_bullet_appears_at_once_and_flies_with_no_jump_or_double(link, seed):
    sim, client, _ = armed(link, seed=seed)
    drawn, events = fire_and_watch(sim, client)
    first, path = one_path(drawn)
    assert first <= 1
    assert [b - a for a, b in pairwise(path)] == pytest.approx([0.5] * (len(path) - 1), abs=0.06)
    assert path[-1] > 28.5
    assert (events, client.stats.corrections) == ([tw.Spawned, tw.Despawned], 0)


def test_both_ends_and_other_players_give_it_the_same_id():
    sim, client, _ = armed(Link(rtt=0.2))
    other = sim.join()
    client.update(Controls(fire=True))
    sim.run(2 / 60)
    (bullet,) = client.view.all(Bullet)
    assert sim.game.world.all(Bullet) == []
    sim.run(0.5)
    assert sim.game.world.get(bullet.id).x > other.view.get(bullet.id).x > 0


def test_a_rollback_before_it_is_confirmed_leaves_one_bullet_on_the_right_path():
    sim, client, gun = armed(Link(rtt=0.3))
    gun.x = 4
    drawn, events = fire_and_watch(sim, client)
    _, path = one_path(drawn)
    assert path[0] < 1
    assert path[-1] == pytest.approx(33.5, abs=0.6)
    assert max(b - a for a, b in pairwise(path)) < 1.3
    assert events == [tw.Spawned, tw.Despawned]


@pytest.mark.parametrize("shot", [Bullet, Mine])
def test_it_vanishes_if_the_server_disagrees(shot):
    sim, client, gun = armed(Link(rtt=0.3), shot)
    gun.ammo = 0
    drawn, events = fire_and_watch(sim, client, shot)
    assert 5 < len(one_path(drawn)[1]) < 30
    assert events == [tw.Spawned, tw.Despawned]


def test_a_spawn_that_only_the_client_makes_is_reported():
    class Dreamer(Ship):
        def control(self, controls, dt):
            if controls.fire and not self.world.is_authority:
                self.world.spawn(Bullet())

    sim, client = joined(game_with(Dreamer, Bullet), Link(rtt=0.1))
    _, events = fire_and_watch(sim, client)
    assert events == [tw.Spawned, tw.Despawned]
    assert [(m.entity, m.field, m.actual) for m in client.mispredictions] == [
        ("Bullet", "exists", False)
    ]


def test_one_that_the_server_destroys_does_not_come_back_in_the_past():
    sim, client, _ = armed(Link(rtt=0.2))

    def destroy(frame):
        if frame == 25:
            sim.game.world.despawn(sim.game.world.all(Bullet)[0])

    drawn, events = fire_and_watch(sim, client, meddle=destroy)
    _, path = one_path(drawn)
    assert path == sorted(path)
    assert (events, client.stats.corrections) == ([tw.Spawned, tw.Despawned], 0)


def test_one_that_the_server_keeps_alive_is_revived():
    sim, client, _ = armed(Link(rtt=0.3))

    def prolong(frame):
        if frame == 60:
            sim.game.world.all(Bullet)[0].life = 600

    drawn, _ = fire_and_watch(sim, client, meddle=prolong)
    assert drawn[-1][0][0] is drawn[2][0][0]
    assert drawn[-1][0][1] > sim.game.world.all(Bullet)[0].x


def test_one_with_no_step_is_handed_to_the_view_unbroken():
    sim, client, _ = armed("bad", Mine)
    drawn, events = fire_and_watch(sim, client, Mine)
    assert (one_path(drawn)[0] <= 1, events) == (True, [tw.Spawned])
    sim.game.world.all(Mine)[0].x = 9
    sim.run(1)
    assert (client.view.all(Mine)[0].x, client.stats.corrections) == (9, 0)


def test_a_type_can_opt_out():
    sim, client, _ = armed(Link(rtt=0.2), Flare)
    assert one_path(fire_and_watch(sim, client, Flare)[0])[0] > 12


def test_a_hail_of_bullets_on_an_awful_link_ends_in_agreement():
    sim, client, _ = armed(
        "awful",
        play=lambda c: Controls(dx=1, fire=c.stats.frames % 7 == 0 and c.stats.frames < 900),
    )
    for _ in frames(sim, 15):
        assert len(client.view.all(Bullet)) <= 11
    sim.run(3)
    assert client.view.all(Bullet) == sim.game.world.all(Bullet) == []
    assert list(core_of(client).timeline.predictor.world.predicted) == [1]
