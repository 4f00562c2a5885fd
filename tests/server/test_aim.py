"""Aim statistics, on scripted players. The "hand" is a model, and not a recording of a person."""

import math
import random

import pytest
from support import joined

import tickwire as tw

WATCH = tw.AimWatch()


class Controls(tw.Input):
    aim: float = tw.angle()
    fire: bool = tw.press()


class Target(tw.Entity):
    hitbox = tw.Circle(0.5)

    x: float
    y: float


class Gun(tw.Entity):
    def control(self, controls, dt):
        seen = self.world.as_seen_by(self.owner)
        WATCH.look(self, controls.aim, seen.all(Target))
        if controls.fire:
            hits = seen.raycast(Target, (0, 0), (math.cos(controls.aim), math.sin(controls.aim)))
            WATCH.shot(self, hits[0].entity if hits else None)


class Gallery(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Gun, Target)

    def __post_init__(self):
        self.violations = []

    def on_join(self, player):
        self.world.spawn(Gun(), owner=player)

    def on_violation(self, player, violation):
        self.violations.append(violation)

    def step(self, dt):
        if self.tick % 60 == 0:
            for target in self.world.all(Target):
                self.world.despawn(target)
            turn = self.random.uniform(0, math.tau)
            self.world.spawn(Target(x=10 * math.cos(turn), y=10 * math.sin(turn)))


def shooter(fps, waits, turns, error):
    """Waits, turns so as to start and stop smoothly, and fires."""
    rng, state = random.Random(1), {"target": None, "aim": 0.0, "frames": 0}

    def play(client):
        target = next(iter(client.view.all(Target)), None)
        if target and target is not state["target"]:
            wanted = math.atan2(target.y, target.x) + rng.gauss(0, error)
            swing = math.remainder(wanted - state["aim"], math.tau)
            state.update(target=target, frames=0, start=state["aim"], swing=swing, fired=False)
        if state["target"] is None:
            return None
        state["frames"] += 1
        done = min(max((state["frames"] / fps - waits) / turns, 0), 1)
        state["aim"] = state["start"] + state["swing"] * done**3 * (10 - 15 * done + 6 * done**2)
        fire, state["fired"] = done == 1 and not state["fired"], done == 1
        return Controls(aim=state["aim"], fire=fire)

    return play


@pytest.mark.parametrize(("link", "fps"), [("perfect", 144), ("awful", 60), ("awful", 20)])
@pytest.mark.parametrize(
    ("waits", "turns", "error", "flagged"),
    [
        (0.17, 0.2, 0.045, set()),
        (0, 0.001, 0, {"snap_speed", "reaction_time", "accuracy"}),
        (0.3, 0.001, 0.04, {"snap_speed"}),
    ],
    ids=["a quick hand", "an aim bot", "one that waits and misses"],
)
def test_a_bot_is_flagged_and_plays_on(link, fps, waits, turns, error, flagged):
    sim, client = joined(Gallery, link, shooter(fps, waits, turns, error), fps)
    sim.run(60)
    assert {violation.evidence["statistic"] for violation in sim.game.violations} == flagged
    assert all(violation.outcome == "flagged" for violation in sim.game.violations)
    stats = sim.game.players[0].aim_stats
    assert (client.connected, 58 <= stats.shots <= 61) == (True, True)
    assert stats.reaction_time == pytest.approx(waits + turns, abs=0.06)
    assert client.player.aim_stats.shots == 0
