"""Effects and events."""

from collections import Counter

import pytest
from arena import Controls, Rock, Ship
from support import frames, game_with, joined, own

import tickwire as tw
from tickwire.testing import Link


class Spark(tw.Entity):
    life: int = 10

    def step(self, dt):
        self.life -= 1
        if not self.life:
            self.pop()
            self.world.despawn(self)

    @tw.effect
    def pop(self):
        self.game.heard.append((self.life, "pop"))


class Noisy(Ship):
    def control(self, controls, dt):
        super().control(controls, dt)
        if controls.fire and self.ammo:
            self.bang(self.shots)
            if controls.dy:
                self.world.spawn(Spark())

    @tw.effect
    def bang(self, number: int):
        self.game.heard.append((number, "bang"))


Range = game_with(Noisy, Spark, Rock)


class Listener:
    """Keeps every event, as a game loop would see them."""

    def __init__(self, controls=lambda client: None):
        self.events = []
        self._controls = controls

    def __call__(self, client):
        self.events += [(client.stats.frames, event) for event in client.events]
        return self._controls(client)

    def fates(self):
        found = {}
        for _, event in self.events:
            if isinstance(event, tw.Raised | tw.Confirmed | tw.Cancelled):
                found.setdefault(event.effect, []).append(type(event).__name__)
        return [(effect.name, *names) for effect, names in found.items()]


def test_an_effect_comes_at_once_and_once_however_often_it_is_replayed():
    listener = Listener()
    sim, client = joined(Range, Link(rtt=0.4), listener)
    sim.run(3)
    ship = sim.game.world.all(Noisy)[0]
    client.update(Controls(fire=True))
    sim.run(2 / 60)
    assert client.game.heard == [(1, "bang")]
    for _ in frames(sim, 1.5):
        ship.x += 0.1
    assert client.stats.corrections > 20
    assert (client.game.heard, sim.game.heard) == ([(1, "bang")], [])
    assert listener.fates() == [("bang", "Raised", "Confirmed")]
    effect = next(e.effect for _, e in listener.events if isinstance(e, tw.Raised))
    assert (effect.source, effect.args) == (own(client, Noisy), {"number": 1})


def test_it_is_cancelled_if_the_server_disagrees():
    listener = Listener()
    sim, client = joined(Range, Link(rtt=0.3), listener)
    sim.game.world.all(Noisy)[0].ammo = 0
    client.update(Controls(fire=True))
    sim.run(2)
    assert listener.fates() == [("bang", "Raised", "Cancelled")]


def test_one_that_was_not_predicted_still_comes_once():
    listener = Listener()
    sim, client = joined(Range, Link(rtt=0.3), listener)
    ship = sim.game.world.all(Noisy)[0]
    ship.ammo = 0
    sim.run(1)
    ship.ammo = 1
    client.update(Controls(fire=True))
    sim.run(2)
    assert listener.fates() == [("bang", "Raised", "Confirmed")]


@pytest.mark.parametrize("link", ["bad", "awful"])
def test_under_loss_each_shot_is_confirmed_once_for_all(link):
    def shoot(client):
        return Controls(
            dy=1, fire=120 < client.stats.frames < 1500 and client.stats.frames % 20 == 0
        )

    shooter, watcher = Listener(shoot), Listener()
    sim, _ = joined(Range, link, watcher)
    sim.join(Link.named(link), shooter)
    sim.run(32)
    shots = sim.game.world.all(Noisy)[1].shots
    expected = {(name, "Raised", "Confirmed"): shots for name in ("bang", "pop")}
    assert Counter(watcher.fates()) == expected
    fates = Counter(shooter.fates())
    cancelled = sum(fates.pop((name, "Raised", "Cancelled"), 0) for name in ("bang", "pop"))
    assert fates == expected
    assert cancelled <= (0 if link == "bad" else shots // 10)


def test_others_get_it_when_their_view_shows_that_tick():
    sim, shooter = joined(Range, Link(rtt=0.1))
    watcher = sim.join(Link(rtt=0.2))
    sim.run(2)
    shooter.update(Controls(fire=True))
    for _ in frames(sim, 1):
        assert len(watcher.game.heard) == watcher.view.all(Noisy)[0].shots
    assert watcher.game.heard


def test_the_server_can_raise_one_anywhere():
    listener = Listener()
    sim, client = joined(Range, play=listener)
    sim.game.world.all(Noisy)[0].bang(7)
    sim.run(1)
    assert (client.game.heard, listener.fates()) == (
        [(7, "bang")],
        [("bang", "Raised", "Confirmed")],
    )


def test_spawn_change_and_despawn_events_match_the_view_on_every_frame():
    mirror, changes = {}, []

    def play(client):
        for event in client.events:
            match event:
                case tw.Spawned(Rock() as rock):
                    assert mirror.setdefault(rock, rock.data) is rock.data
                case tw.Despawned(Rock() as rock):
                    del mirror[rock]
                case tw.Changed(Rock() as rock, "data", old, new):
                    assert mirror[rock] == old
                    mirror[rock] = new
                case tw.Changed(_, field, old, new):
                    changes.append((field, len(old) if field == "players" else old))
        assert mirror == {rock: rock.data for rock in client.view.all(Rock)}

    sim, _ = joined(Range, "awful", play)
    world, rng = sim.game.world, sim.game.random
    sim.game.round = 2
    sim.game.add_bot()
    for _ in frames(sim, 10):
        if rng.random() < 0.2:
            world.spawn(Rock(speed=1))
        for rock in world.all(Rock):
            if rng.random() < 0.05:
                rock.data = rng.randbytes(2)
            elif rng.random() < 0.02:
                world.despawn(rock)
    assert mirror
    assert changes == [("players", 1), ("round", 1)]


@pytest.mark.parametrize("ending", ["close", "timeout"])
def test_an_effect_that_is_pending_when_the_connection_ends_is_cancelled(ending):
    link = Link(rtt=0.1)
    sim, client = joined(Range, link)
    link.loss = 1
    client.update(Controls(fire=True))
    sim.run(0.1)
    client.close() if ending == "close" else sim.run(26)
    assert [type(event) for event in client.events] == [tw.Cancelled]


def test_a_reference_changes_when_its_target_comes_into_view_and_when_it_goes():
    class Seed(tw.Entity):
        pass

    class Farmer(tw.Entity):
        seeds: list[Seed]
        best: Seed | None

        def control(self, controls, dt):
            pass

    sim, client = joined(game_with(Farmer, Seed), "typical")

    def changes():
        events = [event for _ in frames(sim, 1) for event in client.events]
        return [(e.field, e.old, e.new) for e in events if isinstance(e, tw.Changed)]

    (farmer,) = sim.game.world.all(Farmer)
    farmer.best = sim.game.world.spawn(Seed())
    farmer.seeds.append(farmer.best)
    found, (seed,) = changes(), client.view.all(Seed)
    assert sorted(found) == [("best", None, seed), ("seeds", [], [seed])]
    sim.game.world.despawn(farmer.best)
    assert sorted(changes()) == [("best", seed, None), ("seeds", [seed], [])]
