"""`Game.predicted_step`: a rule for the whole world that clients predict."""

import logging

import pytest

import tickwire as tw
from tickwire.game.declaration_warnings import unloaded
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation

STEADY = Link(rtt=0.1)


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)


class Puck(tw.Entity):
    x: float = tw.field(step=0.01)
    speed: float = tw.field(step=0.01)

    def control(self, controls, dt):
        self.speed = controls.dx * 60

    @tw.effect
    def rang(self):
        pass


class Spark(tw.Entity):
    predicted_by = "all"
    size: int


class Clock(tw.Entity):
    ticks: int


class Rink(tw.Game):
    controls, entities = Controls, (Puck, Spark, Clock)
    ticks: int

    def on_start(self):
        self.world.spawn(Clock())

    def on_join(self, player):
        self.world.spawn(Puck(), owner=player)

    def predicted_step(self, dt):
        self.ticks += 1
        for clock in self.world.all(Clock):
            clock.ticks += 1
        for puck in self.world.all(Puck):
            puck.x += puck.speed * dt * self.random.uniform(0.5, 1.5)
            if self.tick % 30 == 0:
                puck.rang()
                self.world.spawn(Spark(size=self.random.randrange(1000)))


@pytest.mark.parametrize("mode", ["server", "lockstep"])
def test_it_runs_between_the_entities_steps_and_the_games(mode):
    order = []

    class Noting(tw.Entity):
        def step(self, dt):
            order.append("entity")

    class Ordered(tw.Game):
        entities = (Noting,)

        def on_start(self):
            self.world.spawn(Noting())

        def predicted_step(self, dt):
            order.append("predicted")

        def step(self, dt):
            order.append("game")

    with Simulation(Ordered, mode=mode, **({} if mode == "server" else {"players": 1})) as sim:
        sim.join()
        sim.run(0.5)
    assert order[:9] == ["entity", "predicted", "game"] * 3


def test_its_moves_random_numbers_effects_and_spawns_are_predicted():
    events, early = [], []
    with Simulation(Rink, seed=1) as sim:

        def play(client):
            events.extend(client.events)
            early.extend({s.id for s in client.view.all(Spark)} - {s.id for s in world.all(Spark)})
            return Controls(dx=1)

        world, client = sim.game.world, sim.join(STEADY, play)
        sim.run(1)
        corrections, _, _ = client.stats.corrections, events.clear(), early.clear()
        sim.run(2)
        assert client.stats.corrections == corrections
        assert client.view.all(Puck)[0].x > world.all(Puck)[0].x > 100
        assert len(set(early)) == 4
        sim.run(0.25)
        assert set(early) <= {spark.id for spark in world.all(Spark)}
        kinds = [type(event) for event in events]
        assert kinds.count(tw.Confirmed) >= 4
        assert kinds.count(tw.Raised) in (4, 5)
        assert tw.Cancelled not in kinds
        # What the client does not predict is drawn as the server had it.
        assert client.view.all(Clock)[0].ticks == client.game.ticks < sim.game.ticks


def test_peers_roll_it_back():
    with Simulation(Rink, seed=2, mode="rollback", players=2) as sim:
        link = Link.named("bad")
        peers = [sim.join(link, lambda _: Controls(dx=int(sim.now * 5) % 3 - 1)) for _ in "ab"]
        sim.run(4)
        for peer in peers:
            assert peer.error is None
            assert peer.stats.corrections > 0
            assert len(peer.view.all(Spark)) >= 8


def test_a_replay_does_not_change_again_what_its_owner_moves():
    class Cart(tw.Entity):
        motion = tw.DeadReckoning(sender="owner", max_speed=100, threshold=0.5)
        x: float = tw.field(step=0.01)
        y: float = tw.field(step=0.01)

        def control(self, controls, dt):
            pass

    class Yard(tw.Game):
        controls, entities = Controls, (Puck, Cart)

        def on_join(self, player):
            self.world.spawn(Puck(), owner=player)
            self.world.spawn(Cart(), owner=player)

        def predicted_step(self, dt):
            for cart in self.world.all(Cart):
                cart.x += 60 * dt

        def step(self, dt):
            for puck in self.world.all(Puck):
                puck.x += 1

    with Simulation(Yard, seed=1) as sim:
        client = sim.join(STEADY)
        sim.run(2)
        before = client.view.all(Cart)[0].x
        sim.run(1)
        assert client.stats.corrections > 50
        assert client.view.all(Cart)[0].x - before == pytest.approx(60, abs=3)


def advance(game, dt):
    game.predicted_step(dt)


@pytest.mark.parametrize("step", [lambda g, dt: g.predicted_step(dt), lambda g, dt: advance(g, dt)])
def test_a_helper_of_that_name_which_the_game_calls_is_not_run_twice(step, caplog):
    def predicted_step(self, dt):
        self.count += 1

    members = {"__annotations__": {"count": int}, "step": step, "predicted_step": predicted_step}
    with caplog.at_level(logging.WARNING):
        game = type("Old", (tw.Game,), members)
    assert "does not run Old.predicted_step" in caplog.text
    with Simulation(game) as sim:
        sim.run(0.5)
        assert sim.game.count == sim.game.tick > 0


def test_a_field_of_that_name_is_left_alone():
    class Old(tw.Game):
        predicted_step: int = 7

    with Simulation(Old) as sim:
        client = sim.join()
        sim.run(0.5)
        assert client.game.predicted_step == 7


def test_an_override_may_call_its_base():
    class Faster(Rink):
        def predicted_step(self, dt):
            super().predicted_step(dt)
            self.ticks += 1

    with Simulation(Faster) as sim:
        sim.run(0.5)
        assert sim.game.ticks == 2 * sim.game.tick > 0


def test_mistakes_are_pointed_out(caplog):
    with pytest.warns(UserWarning, match="Did you mean predicted_step"):
        type("Typo", (tw.Game,), {"predict_step": lambda self, dt: None})
    rock = type("Rock", (tw.Entity,), {"predicted_step": lambda self, dt: None})
    with pytest.warns(UserWarning, match="only a game has that hook"):
        type("Misplaced", (tw.Game,), {"entities": (rock,)})
    type("Short", (tw.Game,), {"predicted_step": lambda self: None})
    assert "must be 'def predicted_step(self, dt)'" in caplog.text


def test_reading_what_only_on_start_has_set_is_explained():
    class Late(Rink):
        def on_start(self):
            self.wind = 1

        def predicted_step(self, dt):
            self.ticks += self.wind

    (note,) = unloaded(schema_of(Late).shapes)
    assert "Late.predicted_step reads Late.wind" in note
    with Simulation(Late) as sim, pytest.raises(AttributeError, match="on_start runs only on"):
        sim.join()
        sim.run(1)
