import math
from itertools import pairwise

import pytest
from arena import Controls, Rock, Ship
from internals import core_of
from support import frames, game_with, joined, own, weave

import tickwire as tw
from tickwire.testing import Link


@pytest.mark.parametrize("rtt", [0, 0.05, 0.15, 0.5, 2])
@pytest.mark.parametrize("fps", [30, 60, 144])
def test_the_own_ship_responds_by_the_next_tick(rtt, fps):
    sim, client = joined(link=Link(rtt=rtt), fps=fps)
    sim.run(8)
    client.update(Controls(dx=1))
    sim.run(max(1 / 60, 1 / fps) + (1 / fps if fps > 60 else 0))
    assert own(client).x > 0


@pytest.mark.parametrize("fps", [15, 30, 60, 75, 240])
@pytest.mark.parametrize("send_rate", [60, 25, 10])
def test_no_corrections_on_a_perfect_link_even_with_a_coarse_step_and_gravity(fps, send_rate):
    class Lander(Ship):
        x: float = tw.field(step=1)
        fall: float = tw.field(step=5)

        def step(self, dt):
            self.fall += 9.8 * dt
            self.y += self.fall * dt

    sim, client = joined(game_with(Lander, send_rate=send_rate), play=weave, fps=fps)
    sim.run(10)
    assert client.stats.corrections == 0
    assert own(client, Lander).y > 500


def test_slow_movement_is_not_rounded_away():
    sim, client = joined()
    rock = sim.game.world.spawn(Rock(speed=0.001 * 60))
    sim.run(1000 / 60)
    assert rock.x == pytest.approx(1.0)
    assert client.view.get(rock.id).x == pytest.approx(1.0, abs=0.01)


def test_a_push_is_one_correction_drawn_smoothly_and_ends_exact():
    sim, client = joined(link=Link(rtt=0.15))
    ship = sim.game.world.all(Ship)[0]
    ship.x += 3.14159265
    drawn = []
    for _ in range(60):
        sim.run(1 / 60)
        drawn.append(own(client).x)
    assert client.stats.corrections == 1
    assert drawn == sorted(drawn)
    assert max(b - a for a, b in pairwise(drawn)) < 0.6
    assert drawn[-1] == ship.x


def test_a_correction_replays_the_inputs_since():
    sim, client = joined(link=Link(rtt=0.3), play=weave)
    ship, predicted, true = sim.game.world.all(Ship)[0], {}, {}
    ship.y += 1
    sim.run(0.3)
    for _ in range(120):
        sim.run(1 / 60)
        predictor = core_of(client).timeline.predictor
        predicted[predictor.tick] = predictor.world.predicted[ship.id].entity.y
        true[sim.game.tick] = ship.y
    ticks = predicted.keys() & true.keys()
    assert len(ticks) > 90
    assert all(predicted[tick] == true[tick] for tick in ticks)
    assert client.stats.corrections == 1


def test_a_teleport_of_the_own_ship_is_not_smoothed():
    sim, client = joined(link=Link(rtt=0.15))
    sim.game.world.all(Ship)[0].teleport(x=100)
    drawn = set()
    for _ in range(40):
        sim.run(1 / 60)
        drawn.add(own(client).x)
    assert drawn == {0, 100}


def test_news_of_a_field_that_is_not_predicted_is_no_correction():
    sim, client = joined(link="typical")
    ship = sim.game.world.all(Ship)[0]
    ship.name, ship.ammo = "Ada", 2
    sim.run(1)
    assert (own(client).name, own(client).ammo, client.stats.corrections) == ("Ada", 2, 0)


def test_collections_are_predicted_and_rolled_back():
    class Scribe(Ship):
        marks: dict[str, list[int]]

        def control(self, controls, dt):
            if controls.fire:
                self.marks.setdefault("ticks", []).append(self.game.tick)

    sim, client = joined(game_with(Scribe), Link(rtt=0.3))
    (scribe,) = sim.game.world.all(Scribe)
    for count in range(1, 9):
        client.update(Controls(fire=True))
        scribe.x += 1
        sim.run(0.05)
        assert len(own(client, Scribe).marks["ticks"]) == count
    sim.run(1)
    assert own(client, Scribe).marks == scribe.marks


def test_predicted_code_cannot_change_anything_else():
    class Bully(Ship):
        secret: int = tw.field(default=4, audience="server")

        def control(self, controls, dt):
            if not self.world.is_authority:
                assert self.secret == 4
                self.secret = self.game.round = 99
                self.game.notes.append("x")
                self.game.say("never")
                self.game.hear(1, "never")
                for rock in self.world.all(Rock):
                    rock.x = 99
                    self.world.columns(Rock).x[:] = 99
                    self.world.despawn(rock)
                    self.seen = (rock.x, self.game.round, list(self.game.notes))

    game = game_with(Bully, Rock, __annotations__={"notes": list[str]})
    sim, client = joined(game)
    sim.game.world.spawn(Rock(x=1))
    sim.run(1)
    assert own(client, Bully).seen == (1, 1, [])
    assert [rock.x for rock in client.view.all(Rock)] == [1]
    assert sim.game.heard == client.game.heard == []


def test_a_replay_reads_others_as_they_were_drawn_then():
    readings = {}

    class Watcher(Ship):
        def control(self, controls, dt):
            if not self.world.is_authority and (rocks := self.world.all(Rock)):
                readings.setdefault(self.game.tick, []).append(rocks[0].x)

    sim, _ = joined(game_with(Watcher, Rock), "bad")
    sim.game.world.spawn(Rock(speed=7))
    sim.run(1)
    for _ in range(30):
        sim.game.world.all(Watcher)[0].x += 1
        sim.run(0.1)
    assert sum(len(each) > 1 for each in readings.values()) > 100
    assert all(len(set(each)) == 1 for each in readings.values())


def test_several_owned_entities_and_a_change_of_hands():
    sim, client = joined(link="typical", play=lambda client: Controls(dx=1))
    (player,) = sim.game.players
    fleet = [sim.game.world.spawn(Ship(y=math.pi * n), owner=player) for n in range(300)]
    sim.run(2)
    assert all(client.view.get(ship.id).x > ship.x for ship in fleet)
    fleet[0].owner = None
    sim.game.world.despawn(fleet[1])
    sim.run(1)
    assert client.view.get(fleet[0].id).x == pytest.approx(fleet[0].x, abs=0.005)
    assert client.view.get(fleet[1].id) is None
    assert client.view.get(fleet[2].id).x > fleet[2].x


def test_prediction_can_be_switched_off_and_on():
    sim, client = joined(link=Link(rtt=0.2), play=lambda client: Controls(dx=1))
    (ship,) = sim.game.world.all(Ship)
    client.tuning.prediction = False
    sim.run(0.5)
    assert own(client).x < ship.x - 0.5
    client.tuning.prediction = True
    sim.run(0.5)
    assert own(client).x > ship.x + 0.5


class Snake(Ship):
    body: list[float]

    def control(self, controls, dt):
        self.x += 5 * dt
        self.body.append(self.x)
        del self.body[:-100]


@pytest.mark.parametrize("link", ["perfect", "typical"])
def test_a_long_value_that_changes_every_tick_is_predicted_and_corrected(link):
    sim, client = joined(game_with(Snake), link)
    sim.run(4)
    assert client.stats.corrections == 0
    (snake,) = sim.game.world.all(Snake)
    snake.body[-1] = -1
    sim.run(0.8)
    body = own(client, Snake).body
    at = body.index(-1)
    assert body[at - 9 : at + 9] == snake.body[snake.body.index(-1) - 9 :][:18]
    assert [b - a for a, b in pairwise(body[at + 1 :])] == pytest.approx([5 / 60] * (98 - at))
    sim.run(3)
    assert client.stats.corrections == 1


def test_a_misprediction_report_names_the_first_tick_entity_and_field():
    sim, client = joined(game_with(Ship, send_rate=60), Link(rtt=0.15))
    (ship,), tick = sim.game.world.all(Ship), sim.game.tick + 1
    ship.y, ship.name = 2.5, "not predicted"
    sim.run(1)
    assert client.mispredictions == (
        tw.types.Misprediction(tick, tick - 1, "Ship", ship.id, "y", 0, 2.5),
    )
    assert f"tick {tick}: Ship {ship.id}, y was predicted as 0.0" in str(client.mispredictions[0])


class Ball(tw.Entity):
    predicted_by = "all"
    x: float = 1
    speed: float
    secret: float = tw.field(default=7, audience="owner")

    def step(self, dt):
        self.x += self.speed * dt
        self.speed *= 0.99 + 0.001 * self.game.random.random()


class Kicker(Ship):
    def control(self, controls, dt):
        if controls.fire:
            self.world.all(Ball)[0].speed += 10


def test_an_unowned_ball_answers_a_kick_at_once_and_others_are_corrected():
    sim, kicker = joined(game_with(Kicker, Ball), Link(rtt=0.2))
    other = sim.join(Link(rtt=0.2))
    ball = sim.game.world.spawn(Ball(secret=7.0001))
    sim.run(2)
    kicker.update(Controls(fire=True))
    sim.run(2 / 60)
    assert kicker.view.get(ball.id).x > ball.x == other.view.get(ball.id).x
    drawn = [other.view.get(ball.id).x for _ in frames(sim, 2)]
    assert (kicker.stats.corrections, other.stats.corrections) == (0, 1)
    assert max(b - a for a, b in pairwise(drawn)) < 0.7  # of a gap of 2.6
    assert ball.x < other.view.get(ball.id).x == pytest.approx(kicker.view.get(ball.id).x, abs=0.02)
    assert other.view.get(ball.id).secret == 7


class Gambler(Ship):
    def control(self, controls, dt):
        self.x += self.game.random.uniform(-1, 1)
        self.game.rolls.append(self.game.random.random())
        if self.world.is_authority:
            self.game.secrets.append(self.game.secret_random.random())

    def step(self, dt):
        self.y += self.game.random.gauss(0, 1)


def test_predicted_code_draws_the_same_numbers_and_learns_no_others():
    def start(self):
        self.rolls, self.secrets = [], []

    def step(self, dt):
        self.secrets += [self.random.random() for _ in range(self.tick % 3)]

    sim, first = joined(game_with(Gambler, __post_init__=start, step=step), "typical")
    second = sim.join(Link.named("typical"))
    sim.run(5)
    assert first.stats.corrections == second.stats.corrections == 0
    ours, theirs = set(first.game.rolls), set(second.game.rolls)
    assert len(ours & set(sim.game.rolls)) > 300
    assert ours.isdisjoint(theirs)
    assert (ours | theirs).isdisjoint(sim.game.secrets)
    with pytest.raises(tw.UsageError, match="for the server"):
        first.game.secret_random.random()
