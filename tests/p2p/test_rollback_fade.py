"""A wrong guess in rollback is faded out of the view, and never reaches the simulation."""

import math
from itertools import pairwise

import pygame
import pytest

import tickwire as tw
from tickwire.testing import Link, Simulation

STEP, WIDTH = 5, 360


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)


class Puppet(tw.Entity):
    """Every field shows the same number, which all the players push."""

    plain: float = 0
    x: int = 0
    around: float = tw.field(wrap=WIDTH)
    whole: int = tw.field(wrap=WIDTH, glide=True)
    angle: float = tw.angle(turn=WIDTH)
    turn: tuple[float, float, float, float] = tw.rotation()
    vector: pygame.Vector2 = tw.field(default_factory=pygame.Vector2)
    box: pygame.Rect = tw.field(default_factory=lambda: pygame.Rect(0, 0, 8, 8), glide=True)
    stepped: float = tw.field(glide=False)

    def place(self, at):
        self.plain = self.x = self.around = self.whole = self.stepped = at
        self.angle, self.vector.x, self.box.centerx = at % WIDTH, at, at
        half = math.pi * (at % WIDTH) / WIDTH
        self.turn = (0, 0, math.sin(half), math.cos(half))

    def numbers(self):
        turn = math.atan2(*self.turn[2:]) * WIDTH / math.pi
        rest = self.vector.x, self.box.centerx
        return self.plain, self.x, self.around, self.whole, self.angle, turn, *rest


class Hand(tw.Entity):
    def control(self, controls, dt):
        self.game.pushed += controls.dx * STEP


class Jumper(tw.Entity):
    x: float = 0


class Stage(tw.Game):
    controls, entities = Controls, (Puppet, Hand, Jumper)
    pushed: int = 0

    def on_start(self):
        self.world.spawn(Jumper())

    def on_join(self, player):
        self.world.spawn(Hand(), owner=player)
        self.world.spawn(Puppet(), owner=player).place(-100)

    def step(self, dt):
        for puppet in self.world.all(Puppet):
            puppet.place(self.pushed - 100)
        (jumper,) = self.world.all(Jumper)
        if (side := 1000 * (self.pushed // 50)) != jumper.x:
            for _ in range(self.tick):  # Each guess of when it happened is another teleport.
                jumper.teleport(x=side)


@pytest.fixture(scope="module")
def match():
    sim, frames = Simulation(Stage, seed=1, mode="rollback", players=2), []

    def watch(peer):
        if len(puppets := peer.view.all(Puppet)) == 2:
            numbers = [number for each in puppets for number in each.numbers()]
            frames.append((numbers, puppets[0].stepped, peer.view.all(Jumper)[0].x))

    def push(peer):
        return Controls(dx=0 if sim.now > 4 else 1 if sim.now % 1 < 0.5 else -1)

    peers = [sim.join(Link.named("typical"), play) for play in (watch, push)]
    sim.run(5)
    return peers, frames


def test_every_field_that_glides_is_faded_on_own_entities_and_others(match):
    _, frames = match
    assert max(abs(b[1] - a[1]) for a, b in pairwise(frames)) > 5 * STEP, "no guess was wrong"
    for (before, *_), (after, *_) in pairwise(frames):
        steps = [math.remainder(b - a, WIDTH) for a, b in zip(before, after, strict=True)]
        assert max(map(abs, steps)) <= 3 * STEP
    for numbers, *_ in frames:
        assert all(abs(math.remainder(each - numbers[0], WIDTH)) < 3 for each in numbers)
        assert 0 <= numbers[2] < WIDTH and 0 <= numbers[3] < WIDTH


def test_a_teleport_is_not_faded(match):
    places = {x for *_, x in match[1]}
    assert len(places) > 1 and all(x % 1000 == 0 for x in places)


def test_the_view_ends_on_the_true_state_and_the_peers_agree(match):
    peers, _ = match
    for peer in peers:
        drawn, true = peer.view.all(Puppet), peer.simulated.world.all(Puppet)
        assert [each.numbers() for each in drawn] == [each.numbers() for each in true]
        assert not peer.desyncs
    tick = min(peer.confirmed_tick for peer in peers)
    assert peers[0].checksums[tick] == peers[1].checksums[tick]
