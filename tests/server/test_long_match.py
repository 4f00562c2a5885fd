"""A long match on `awful`, in which players join, leave, crash, drop out and are kicked."""

import gc
import math
import random
import sys

import pytest
from arena import Controls

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.child_processes import resident_bytes


class Spark(tw.Entity):
    x: float
    y: float
    life: int = 40

    def step(self, dt):
        self.x += dt
        self.life -= 1
        if not self.life:
            self.world.despawn(self)


class Rover(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    diary: list[int]
    friend: "Rover | None"

    def control(self, controls, dt):
        self.x = min(max(self.x + controls.dx * 5 * dt, -15), 15)
        self.y = min(max(self.y + controls.dy * 5 * dt, -15), 15)
        if controls.fire:
            self.world.as_seen_by(self.owner).all(Rover)
            self.world.spawn(Spark(x=self.x, y=self.y), owner=self.owner)


class Marathon(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Rover, Spark)
    interest = tw.Radius(12) & tw.LineOfSight(tw.Walls([(3, -10, 3, 10)]), speed=5)

    def __post_init__(self):
        self.calm, self.heard, self.violations, self.returns = False, 0, 0, 0

    def on_join(self, player):
        player.heard = player.told = 0
        player.rover = self.world.spawn(Rover(), owner=player)

    def on_return(self, player):
        self.returns += 1

    def on_violation(self, player, violation):
        self.violations += 1

    def step(self, dt):
        for player in () if self.calm or self.tick % 20 else self.players:
            self.tell.to(player)(player.told, self.random.randbytes(player.told % 7 * 400))
            player.told += 1
            player.rover.diary = [*player.rover.diary[-150:], self.tick]
            player.rover.friend = self.random.choice(self.players).rover

    @tw.rpc("server")
    def report(self, number: int, data: bytes):
        assert number == self.caller.heard
        self.caller.heard += 1

    @tw.rpc("all")
    def tell(self, number: int, data: bytes):
        assert (number, len(data)) == (self.heard, number % 7 * 400)
        self.heard += 1


class Guest:
    def __init__(self, sim, rng):
        self.sim, self.link, self.sent, self.frames = sim, Link.named("awful"), 0, 0
        self.phase = rng.uniform(0, 99)
        self.client = sim.join(self.link, self.play, rng.choice([30, 60]))

    def play(self, client):
        self.frames += 1
        if self.sim.game.calm or not client.player:
            return Controls()
        if self.frames % 15 == 0:
            client.game.report(self.sent, bytes(self.sent % 5 * 50))
            self.sent += 1
        turn = self.phase + self.sim.now / 3
        return Controls(dx=math.sin(turn), dy=math.cos(turn * 1.7), fire=self.frames % 40 == 0)

    @property
    def player(self):
        return next(each for each in self.sim.game.players if each.id == self.client.player.id)

    def check(self):
        player, view = self.player, self.client.view
        assert (player.heard, self.client.game.heard) == (self.sent, player.told)
        assert view.get(player.rover.id)
        assert not view.all(Spark)
        for seen in view.all(Rover):
            true = self.sim.game.world.get(seen.id)
            assert (seen.x, seen.y) == pytest.approx((true.x, true.y), abs=0.00501)
            assert (seen.diary, seen.friend) == (
                true.diary,
                view.get(true.friend.id) if true.friend else None,
            )
        for other in self.sim.game.world.all(Rover):
            places = (other.x, other.y), (player.rover.x, player.rover.y)
            if math.dist(*places) < 12 and (other.x < 3) == (player.rover.x < 3):
                assert view.get(other.id)


def one_minute(sim, guests, rng):
    """The first guest stays throughout. At the end all is calm, and is checked."""
    leaver, unlucky = guests.pop(rng.randrange(1, len(guests))), rng.choice(guests)
    guests.append(Guest(sim, rng))
    sim.run(rng.uniform(0, 10))
    player, way = leaver.player, rng.choice(["close", "crash", "kick"])
    if way == "kick":
        sim.game.kick(player)
    else:
        leaver.client.close() if way == "close" else sim.freeze(leaver.client)
    unlucky.link.loss = 1
    sim.run(rng.choice([0, 3, 16]))
    unlucky.link.loss, unlucky.link.rebinds = 0.15, unlucky.link.rebinds + 1
    sim.run(50 - sim.now % 60)
    sim.game.calm = True
    sim.run(10)
    for guest in guests:
        guest.check()
    sim.game.calm = False
    assert player not in sim.game.players
    assert way != "close" or player.heard == leaver.sent
    assert way != "kick" or leaver.client.game.heard == player.told
    return player.heard + leaver.client.game.heard


@pytest.mark.parametrize(
    "minutes", [pytest.param(3, marks=pytest.mark.slow), pytest.param(120, marks=pytest.mark.soak)]
)
def test_a_long_match_leaks_nothing_and_loses_nothing(minutes):
    sim, rng, blocks, resident, messages = Simulation(Marathon, seed=1), random.Random(1), [], [], 0
    guests = [Guest(sim, rng) for _ in range(4)]
    sim.run(5)
    for _ in range(minutes):
        messages += one_minute(sim, guests, rng)
        gc.collect()
        blocks.append(sys.getallocatedblocks())
        resident.append(resident_bytes() / 2**20)
    messages += sum(guest.sent + guest.client.game.heard for guest in guests)
    third = minutes // 3
    print(f"{messages:,} messages, {sim.game.returns} returns; by thirds of the run:")
    for part in range(0, minutes, third):
        print(
            max(blocks[part : part + third]), "blocks,", max(resident[part : part + third]), "MiB"
        )
    assert (sim.game.violations, sim.game.returns > 0) == (0, True)
    # The histories of the diaries take four minutes to reach their usual size.
    assert max(blocks[-third:]) < max(blocks[: 2 * third]) + (5000 if third > 1 else 12_000)
