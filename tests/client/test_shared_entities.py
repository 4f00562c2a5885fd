"""Entities that are predicted by others than their owners, where they meet other features."""

from collections import Counter

import pytest
from contact_game import Coin, Keys, Walker, walking
from internals import guesses_of
from support import frames, own

import tickwire as tw
from tickwire.testing import Link, Simulation

STEADY = Link(rtt=0.15)


def test_a_thing_comes_to_rest_exactly_although_snapshots_are_skipped():
    sim, client = walking([0], link=STEADY, send_budget=1500)
    coin = sim.game.world.spawn(Coin(x=50))
    for _ in range(4):
        sim.run(0.62)
        coin.x += 1.2345
        sim.run(0.9)
        assert client.view.get(coin.id).x == coin.x


def test_a_field_with_a_rate_does_not_go_back_when_prediction_stops():
    class Clock(Coin):
        time: int = tw.field(rate=1)

        def step(self, dt):
            self.time += 1

    sim, client = walking([0], others=[Clock], link=STEADY)
    clock = sim.game.world.spawn(Clock(x=50))
    for _ in range(3):
        sim.run(0.7)
        sim.game.world.all(Walker)[0].teleport(x=500)
        seen, predicted_to = client.view.get(clock.id), clock.time
        times = [seen.time for _ in frames(sim, 1) if not client.predicts(seen)]
        assert times == sorted(times) and times[0] >= predicted_to
        sim.game.world.all(Walker)[0].teleport(x=0)


def test_turrets_that_fire_together_are_not_confused_by_a_client_that_predicts_one():
    class Shell(tw.Entity):
        x: float = 0

        def step(self, dt):
            self.x += 1

    class Turret(Coin):
        def step(self, dt):
            if self.game.tick % 20 == 0:
                self.world.spawn(Shell(x=self.x))

    sim, client = walking([0], others=[Turret, Shell], link=STEADY)
    for x in (-5000, 50):
        sim.game.world.spawn(Turret(x=x))
    sides = {}
    for _ in frames(sim, 1.5):
        for shell in client.view.all(Shell):
            assert sides.setdefault(shell.id, shell.x > 0) == (shell.x > 0)
    assert len(sides) >= 6 and client.stats.corrections == 0


def test_an_input_that_names_a_hidden_entity_is_passed_on_whole_once_that_is_seen():
    class Aim(Keys):
        at: Coin | None = None

    class Hunter(Walker):
        predicted_by = "all"

        aimed: int = 0

        def control(self, controls, dt):
            self.aimed += controls.at is not None and not self.world.is_authority

    settings = {"controls": Aim, "interest": tw.Radius(200)}
    sim, hunter, watcher = walking([0, -150], Hunter, link=STEADY, **settings)
    coin = sim.game.world.spawn(Coin(x=150))
    sim.run(0.5)
    hunter.update(Aim(at=hunter.view.get(coin.id)))
    sim.run(0.5)
    assert watcher.view.get(1).aimed == 0
    coin.x = 0
    sim.run(0.5)
    assert watcher.view.get(1).aimed > 0


def test_a_step_that_needs_the_owners_fields_raises_no_error_on_other_clients():
    class Player(Walker):
        hand: list[int] = tw.field(audience="owner")

        def step(self, dt):
            if self.coins:
                self.hand[0] += 1

    sim, owner, other = walking([0, 100], Player, link=STEADY)
    player = sim.game.world.get(1)
    player.hand, player.coins = [0], 1
    sim.run(0.5)
    assert owner.view.get(1).hand[0] > 20 and other.view.get(1).hand == []


def test_a_guess_does_not_steer_what_predicted_code_has_left_with_no_owner():
    class Cart(Walker):
        def control(self, controls, dt):
            ownerless.append(self.owner is None)
            self.x += controls.dx
            if self.x >= 60:
                self.owner = None

    ownerless = []
    sim, driver, _ = walking([0, -20], Cart, link=STEADY)
    driver.update(Keys(dx=1))
    sim.run(1.5)
    assert sim.game.world.get(1).owner is None and not any(ownerless)


@pytest.mark.parametrize("link", [STEADY, "bad"])
def test_another_players_effect_runs_once_and_as_soon_as_their_entity_shows_it(link):
    class Stomper(Walker):
        stomps: int = 0

        def control(self, controls, dt):
            if controls.vote and self.game.tick % 20 == 0:
                self.stomps += 1
                self.stomp(self.stomps)

        @tw.effect
        def stomp(self, count: int):
            pass

    sim, stomper, near, far = walking([0, 100, 1000], Stomper, link=link)
    stomper.update(Keys(vote=1))
    heard, gaps = {near: Counter(), far: Counter()}, []
    for frame in frames(sim, 3):
        if frame == 120:
            stomper.update(Keys())
        for client, counts in heard.items():
            counts.update(e.effect.args["count"] for e in client.events if isinstance(e, tw.Raised))
            assert len(counts) <= client.view.get(1).stomps
        gaps.append(near.view.get(1).stomps - len(heard[near]))
    assert heard[near] == heard[far] == Counter(range(1, own(stomper, Stomper).stomps + 1))
    assert link == "bad" or not any(gaps)


def test_a_rewind_has_predicted_riders_that_name_each_other():
    class Raft(tw.Entity):
        x: float = 0
        lookout: "Sailor | None" = None

        def step(self, dt):
            self.x += 1

    class Sailor(tw.Entity):
        predicted_by = "all"

        x: float = 0
        crew: "list[Sailor]"

    class Gunner(Walker):
        def control(self, controls, dt):
            if controls.vote and self.world.is_authority:
                seen = self.world.as_seen_by(self.owner)
                gaps.update(each.x - seen.all(Raft)[0].x for each in seen.all(Sailor)[-1].crew)

    gaps = set()
    sim, client = walking([0], Gunner, [Raft, Sailor], link=STEADY)
    raft = sim.game.world.spawn(Raft())
    crew = [sim.game.world.spawn(Sailor(x=5)) for _ in range(4)]
    for sailor in crew:
        sailor.crew, raft.lookout = crew, sailor
        sailor.attach(raft)
    sim.run(0.5)
    client.update(Keys(vote=1))
    sim.run(0.3)
    assert {round(gap, 2) for gap in gaps} == {5}


def test_an_input_arrives_although_its_entity_first_fills_a_packet():
    numbers = {f"n{n}": float for n in range(46)}
    Wide = type("Wide", (Keys,), {"__annotations__": numbers})
    bags = {f"bag{n}": bytes for n in range(5)}
    Porter = type("Porter", (Walker,), {"__annotations__": bags})
    sim, porter, watcher = walking(
        [0, 1000], Porter, link=STEADY, controls=Wide, interest=tw.Radius(300)
    )
    entity = sim.game.world.get(1)
    for name in bags:
        setattr(entity, name, sim.game.random.randbytes(180))
    porter.update(Wide(dx=1, **{name: 1e12 * sim.game.random.random() for name in numbers}))
    sim.run(0.5)
    sim.game.world.get(2).teleport(x=entity.x + 60)
    sim.run(0.4)
    assert guesses_of(watcher)[1].dx == 1


def test_a_fast_player_predicts_what_lies_on_their_way_although_its_radius_is_small():
    class Gem(tw.Entity):
        predicted_by = tw.Near(40)

        x: float = 0

    class Runner(tw.Entity):
        x: float = 0

        def control(self, controls, dt):
            self.x += controls.dx * 900 * dt
            for gem in self.world.all(Gem):
                if abs(gem.x - self.x) < 20:
                    self.world.despawn(gem)

    class Track(tw.Game):
        controls, entities = Keys, (Gem, Runner)

        def on_join(self, player):
            self.world.spawn(Runner(), player)
            for x in (600, 900, 1200):
                self.world.spawn(Gem(x=x))

    sim = Simulation(Track, seed=1)
    client = sim.join(Link.named("bad"), lambda _: Keys(dx=int(sim.now > 2)))
    sim.run(2)
    for _ in range(110):
        sim.run(1 / 60)
        assert all(gem.x > client.view.all(Runner)[0].x for gem in client.view.all(Gem))
    assert not client.view.all(Gem)
