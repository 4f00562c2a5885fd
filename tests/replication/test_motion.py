"""Hermite curves, extrapolation and dead reckoning."""

import math
from itertools import pairwise

import pytest
from arena import Controls, Rock, Ship
from support import frames, game_with, joined, own

import tickwire as tw
from tickwire.testing import Link


def circle(time):
    return 10 * math.cos(3 * time), 10 * math.sin(3 * time)


def throw(time):
    return 5 * time, 30 * time - 5 * time * time


def line(time):
    return 5 * time, 0


def watched(motion, path, link=None, send_rate=30, **more):
    def step(self, dt):
        self.x, self.y = path(self.game.tick * dt)

    fields = {"x": float, "y": float, "heading": float}
    namespace = {"motion": motion, "step": step, "heading": tw.angle(turn=360), **more}
    cls = type("Mover", (tw.Entity,), {"__annotations__": fields, **namespace})
    sim, client = joined(
        type("Sky", (tw.Game,), {"entities": (cls,), "send_rate": send_rate}), link
    )
    entity = sim.game.world.spawn(cls())
    sim.run(3)
    return sim, client, entity


def errors(sim, client, entity, path, seconds=4):
    seen = client.view.get(entity.id)
    return [math.dist((seen.x, seen.y), path(client.view.time / 60)) for _ in frames(sim, seconds)]


def test_hermite_follows_a_curve_better_than_lines_and_a_parabola_exactly():
    linear, curved = (
        max(errors(*watched(motion, circle, send_rate=10), circle))
        for motion in (tw.Linear(), tw.Hermite())
    )
    assert curved < linear / 3
    assert max(errors(*watched(tw.Hermite(), throw, send_rate=10), throw)) < 0.002


@pytest.mark.parametrize("bound", [0, 0.1, 0.25])
def test_when_snapshots_run_dry_it_moves_on_for_a_bounded_time(bound):
    link = Link(rtt=0.1)
    sim, client, entity = watched(tw.Linear(extrapolate=bound), line, link)
    link.down.loss, last_sent = 1, entity.x
    sim.run(1)
    assert client.view.get(entity.id).x == pytest.approx(last_sent + 5 * bound, abs=0.1)
    assert client.stats.starved_frames > 40


def test_a_leap_or_a_rest_is_not_extrapolated():
    link = Link()
    sim, client, entity = watched(tw.Linear(), line, link, step=lambda self, dt: None)
    entity.x = 100
    sim.run(2 / 60)
    link.down.loss = 1
    assert max(client.view.get(entity.id).x for _ in frames(sim, 1)) == 100


def gravity(values, velocities, seconds):
    (x, y), (vx, vy) = values, velocities
    return x + vx * seconds, y + (vy - 1 / 6) * seconds - 5 * seconds**2


@pytest.mark.parametrize("model", ["velocity", "acceleration", gravity])
@pytest.mark.parametrize("path", [circle, throw])
def test_dead_reckoning_stays_within_its_threshold(model, path):
    found = errors(*watched(tw.DeadReckoning(0.5, model=model), path), path)
    assert max(found) <= 0.5 + 0.015  # and the chord between two snapshots


def test_it_sends_only_when_the_path_is_wrong():
    def cost(motion, path):
        link = Link(rtt=0.05)
        sim, _, entity = watched(motion, path, link)
        for _ in range(49):
            sim.game.world.spawn(type(entity)())
        sim.run(1)
        sent = []
        sender = sim.server.room.authority.seats.audience[0].outbox.feeds
        for _ in frames(sim, 4):
            sent.append(sender.others_due)
        return sum(sent) / len(sent) / 50

    assert cost(tw.Linear(), throw) == 1
    straight, thrown = (cost(tw.DeadReckoning(0.2, timeout=2), path) for path in (line, throw))
    assert 0 < straight < 0.05 < thrown < 0.5
    assert cost(tw.DeadReckoning(0.2, timeout=2, model="acceleration"), throw) < 0.05
    assert cost(tw.DeadReckoning(0.2, timeout=2, model=gravity), throw) < 0.1
    assert cost(tw.DeadReckoning(0.2), lambda time: (1, 1)) == 0


def test_at_rest_it_ends_exact_and_other_fields_can_be_reckoned():
    def spin(self, dt):
        if self.game.tick < 400:
            self.x += dt
            self.heading = self.game.tick * 3 % 360

    sim, client, entity = watched(tw.DeadReckoning(5, also={"heading": 4}), line, step=spin)
    seen = client.view.get(entity.id)
    for _ in frames(sim, 2):
        assert abs((seen.heading - client.view.time * 3 + 180) % 360 - 180) <= 4
    sim.run(4)
    assert (seen.x, seen.heading) == pytest.approx((entity.x, entity.heading), abs=0.05)


def test_a_late_fix_is_converged_on_without_a_jump():
    def bounce(time):
        return 5 * abs(time - 5), 0

    link = Link(rtt=0.1)
    sim, client, entity = watched(tw.DeadReckoning(0.1, extrapolate=0.5), bounce, link)
    drawn = []
    for _ in frames(sim, 3):
        link.down.loss = 4.9 < sim.now < 5.2
        drawn.append(client.view.get(entity.id).x)
    assert min(drawn) < -0.5
    assert max(abs(b - a) for a, b in pairwise(drawn)) < 0.45
    assert max(errors(sim, client, entity, bounce, 1)) <= 0.1


def test_constrain_keeps_it_out_of_a_wall():
    def stop(time):
        return min(5 * time, 25), 0

    def constrain(self):
        self.x = min(self.x, 25)

    for more, wall_holds in [({}, False), ({"constrain": constrain}, True)]:
        sim, client, entity = watched(tw.DeadReckoning(2), stop, **more)
        assert (max(client.view.get(entity.id).x for _ in frames(sim, 3)) <= 25) == wall_holds


def test_a_reckoned_teleport_draws_nothing_in_between():
    sim, client, entity = watched(tw.DeadReckoning(1), line, "bad", step=lambda self, dt: None)
    entity.teleport(x=500)
    assert {client.view.get(entity.id).x for _ in frames(sim, 1)} == {0, 500}


class Kart(tw.Entity):
    motion = tw.DeadReckoning(0.1, sender="owner", max_speed=6)
    x: float
    y: float
    laps: int
    boost = 1
    runs = 0

    def control(self, controls, dt):
        self.runs += 1
        self.x += controls.dx * 5 * dt * self.boost
        self.y += controls.dy * 5 * dt * self.boost

    def may_move(self, values):
        return values["y"] < 3


def karts(link="bad", play=None):
    sim, driver = joined(game_with(Kart), link, play)
    return sim, driver, sim.game.world.all(Kart)[0], sim.game.players[0]


def test_the_owner_moves_it_and_the_server_and_others_follow():
    def play(client):
        return Controls(dx=math.sin(client.stats.frames / 20) if client.stats.frames < 400 else 0)

    sim, driver, kart, player = karts(play=play)
    watcher = sim.join(Link.named("bad"))
    kart.laps = 2
    sim.run(10)
    mine = own(driver, Kart)
    assert abs(mine.x) > 0.5
    assert kart.x == watcher.view.get(kart.id).x == pytest.approx(mine.x, abs=0.001)
    assert (kart.runs, mine.laps, player.inputs.refused_moves, driver.stats.corrections) == (
        0,
        2,
        0,
        0,
    )


@pytest.mark.parametrize("cheat", ["speed", "wall"])
def test_the_server_refuses_a_move_that_breaks_its_limit_or_the_games_rule(cheat):
    sim, driver, kart, player = karts()
    own(driver, Kart).boost = 3 if cheat == "speed" else 1
    start = sim.now
    driver.update(Controls(dx=1) if cheat == "speed" else Controls(dy=1))
    for _ in frames(sim, 5):
        assert kart.x <= 6 * (sim.now - start) + 6
        assert kart.y < 3.2
    driver.update(Controls())
    sim.run(3)
    assert player.inputs.refused_moves > 0
    assert (own(driver, Kart).x, own(driver, Kart).y) == pytest.approx((kart.x, kart.y), abs=0.001)


def test_the_server_can_still_move_it():
    sim, driver, kart, player = karts(play=lambda client: Controls(dx=1))
    for move in (lambda: kart.teleport(x=-100), lambda: setattr(kart, "x", 200)):
        move()
        start = kart.x
        sim.run(2)
        assert start + 5 < kart.x < own(driver, Kart).x < start + 11
    assert player.inputs.refused_moves == 0


@pytest.mark.parametrize(
    ("namespace", "words"),
    [
        ({"motion": tw.Linear(extrapolate=9)}, "extrapolate"),
        ({"motion": tw.DeadReckoning(0)}, "positive"),
        ({"motion": tw.DeadReckoning(1, also={"yaw": 1})}, "yaw must be a float"),
        ({"motion": tw.DeadReckoning(1, sender="owner")}, "max_speed"),
        ({"motion": tw.DeadReckoning(1, sender="owner", max_speed=1)}, "needs control"),
        ({"predicted_by": "me"}, "predicted_by"),
        ({"starts_in_past": True}, "has a step"),
        ({"hitbox": tw.Circle("size")}, "'size' is neither"),
        ({"hitbox": tw.Box(1, 1, turn="x")}, "tw.angle"),
    ],
)
def test_bad_settings(namespace, words):
    with pytest.raises(tw.DeclarationError, match=f"Thing.*{words}"):
        type("Thing", (tw.Entity,), {"__annotations__": {"x": float, "y": float}, **namespace})


def test_a_model_that_raises_is_logged_and_the_game_goes_on(caplog):
    motion = tw.DeadReckoning(0.5, model=lambda values, velocities, seconds: [1 / 0])
    cls = type("Mover", (Rock,), {"motion": motion})
    sim, client = joined(game_with(cls), raise_errors=False)
    sim.game.world.all(cls)[0].speed = 1
    sim.run(3)
    assert own(client, cls).x == pytest.approx(3, abs=0.6)
    assert "ZeroDivisionError" in caplog.text


def test_the_owners_code_calls_the_server_and_raises_effects_once():
    class Hooter(Kart):
        def control(self, controls, dt):
            if controls.fire:
                self.hoot()
                self.game.say("beep")

        @tw.effect
        def hoot(self):
            self.game.heard.append("hoot")

    class Garage(Ship):
        def control(self, controls, dt):
            if controls.dx and not self.shots:
                self.shots = 1
                self.world.spawn(Hooter(), owner=self.owner)

    sim, client = joined(game_with(Garage, Hooter), "typical")
    client.update(Controls(dx=1))
    sim.run(1)
    client.update(Controls(fire=True))
    sim.run(1)
    assert client.game.heard == ["hoot", (1, "beep")]


@pytest.mark.parametrize("penalty", ["eject", "despawn"])
def test_the_games_rule_may_take_the_entity_away(penalty):
    class Strict(Kart):
        def may_move(self, values):
            if values["x"] > 2:
                setattr(self, "owner", None) if penalty == "eject" else self.world.despawn(self)
            return values["x"] <= 2

    sim, client = joined(game_with(Strict), "typical", lambda client: Controls(dx=1))
    sim.run(2)
    assert [kart.owner for kart in client.view.all(Strict)] == (
        [None] if penalty == "eject" else []
    )
