"""Deltas, controls that hold their values, and the values that a press keeps."""

from dataclasses import dataclass
from typing import Annotated

import pygame
import pytest
from looking_game import Digger, Hands, Looking, digger
from peer_support import MODES, assert_in_step
from simulated_zones import World
from support import joined, own, run_until
from taps import Tap

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.lab.generated_input import InputGenerator


class Mouse:
    """Turns by `each` on every frame while it is moving, and counts what it has given."""

    def __init__(self, each, **others):
        self.each, self.others, self.is_moving, self.total = each, others, False, 0

    def __call__(self, client):
        turn = self.each * self.is_moving
        self.total += turn
        return Hands(turn=turn, **self.others)

    def move(self, sim, seconds):
        self.is_moving = True
        sim.run(seconds)
        self.is_moving = False


def cut(sim, link, seconds):
    loss, link.loss = link.loss, 1
    sim.run(seconds)
    link.loss = loss


def peers(mode, link, play, game=Looking):
    sim, links = Simulation(game, seed=1, mode=mode), [Link(), Link(), Link.named(link)]
    everyone = [sim.join(each, play if each is links[-1] else None, 45) for each in links]
    run_until(sim, lambda: all(each.connected for each in everyone))
    sim.run(1)
    return sim, everyone, links[-1]


# Deltas


@pytest.mark.parametrize(
    ("fps", "rate", "link"),
    [(4, 60, "typical"), (30, 60, "bad"), (144, 20, "awful"), (60, 60, "awful"), (500, 2, None)],
)
def test_no_count_is_lost_or_doubled(fps, rate, link):
    mouse = Mouse(31.3 / fps)
    sim, client = joined(type("Game", (Looking,), {"tick_rate": rate}), link, mouse, fps)
    mouse.move(sim, 3)
    sim.run(2)
    assert digger(sim.game, client).yaw == pytest.approx(mouse.total, abs=1 / 16)
    assert own(client, Digger).yaw == digger(sim.game, client).yaw > 80
    assert client.stats.corrections <= (10 if link == "awful" else 1)


def test_what_is_past_the_range_is_carried_for_half_a_second_of_ticks():
    sim, client = joined(Looking)
    head = digger(sim.game, client)
    client.update(Hands(turn=-90, wheel=5))
    sim.run(1)
    assert (head.yaw, head.clicks, head.fastest) == (-90, 5, 20)
    client.update(Hands(wheel=10**30))
    sim.run(2)
    assert head.clicks == 5 + 16


def test_half_a_step_is_not_passed_back_and_forth():
    sim, client = joined(Looking)
    client.update(Hands(turn=1 / 16))
    sim.run(0.5)
    assert digger(sim.game, client).fastest == 0
    client.update(Hands(turn=1 / 16))
    sim.run(0.5)
    assert digger(sim.game, client).yaw == 1 / 8


def test_vectors_and_tuples_are_summed_by_member():
    class Swipe(tw.Input):
        look: pygame.Vector2 = tw.delta(min=-1.3, max=(1.3, 5), step=0.5)
        scroll: tuple[int, int] = tw.delta(min=0, max=2)

    class Pad(tw.Entity):
        look: pygame.Vector2
        scroll: int = 0

        def control(self, controls, dt):
            self.look += controls.look
            self.scroll += sum(controls.scroll)

    class Pads(tw.Game):
        controls, entities = Swipe, (Pad,)

        def on_join(self, player):
            self.world.spawn(Pad(), owner=player)

    sim, client = joined(Pads)
    for _ in range(10):
        swipe = Swipe(scroll=(1, 3))
        swipe.look.update(0.7, -0.1)
        client.update(swipe)
    sim.run(1)
    assert (tuple(own(client, Pad).look), own(client, Pad).scroll) == ((7, -1), 40)


def test_a_press_has_the_deltas_before_it_and_the_rest_follow():
    sim, client = joined(Looking)
    for controls in Hands(turn=1), Hands(turn=2, dig=True), Hands(turn=4):
        client.update(controls)
    sim.run(1)
    assert (digger(sim.game, client).dug_at, digger(sim.game, client).yaw) == (3, 7)


def test_a_long_frame_loses_nothing():
    sim, client = joined(Looking, "typical")
    sim.freeze(client, 2)
    sim.run(1.99)
    client.update(Hands(turn=50))
    sim.run(2)
    assert digger(sim.game, client).yaw == 50


@pytest.mark.parametrize(("seconds", "lost"), [(0.3, 0), (4, 4)])
def test_a_short_outage_loses_no_count_and_a_long_one_saves_none_up(seconds, lost):
    link, mouse = Link(rtt=0.1), Mouse(1)
    sim, client = joined(Looking, link, mouse)
    link.loss = 1
    mouse.move(sim, seconds)
    link.loss = 0
    sim.run(2)
    assert digger(sim.game, client).yaw == pytest.approx(mouse.total - 60 * lost, abs=lost)


def test_holding_deltas_back_turns_no_faster_than_their_range():
    mouse = Mouse(10)
    sim, client = joined(Looking, play=mouse)
    tap = Tap(sim, client)
    tap.holds_back = True
    mouse.move(sim, 0.3)
    while tap.sent:
        tap.to_server(tap.sent.pop(0))
    tap.holds_back = False
    sim.run(1)
    assert (digger(sim.game, client).yaw, digger(sim.game, client).fastest) == (mouse.total, 20)


class WithBot(Looking):
    def on_start(self):
        self.add_bot(self.play)

    def play(self, player):
        """It gives less than a step on each of ten ticks, and then too much, and then nothing."""
        turn = {**dict.fromkeys(range(1, 11), 0.05), 11: 70}.get(self.tick)
        return None if turn is None else Hands(turn=turn)


def test_a_bots_deltas_are_carried_and_not_repeated():
    sim = Simulation(WithBot)
    sim.run(2)
    assert sim.game.world.all(Digger)[0].yaw == 70.5


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.slow
def test_peers_use_each_count_once_and_never_guess_one(mode):
    mouse = Mouse(0.7)
    sim, everyone, _ = peers(mode, "bad", mouse, WithBot)
    mouse.is_moving = True
    for _ in range(45):
        sim.run(1 / 30)
        assert digger(everyone[0].game, everyone[2]).yaw <= mouse.total + 1 / 16
    mouse.is_moving = False
    sim.run(1.5)
    for peer in everyone:
        assert digger(peer.game, everyone[2]).yaw == pytest.approx(mouse.total, abs=1 / 16)
        assert sorted(each.yaw for each in peer.view.all(Digger) if not each.owner.key)[-1] == 70.5
    assert_in_step(sim, everyone)


@pytest.mark.slow
def test_handoffs_use_each_count_once_and_keep_what_is_held():
    class Split(Looking):
        interest, zones = tw.Radius(200), tw.Zones((0, 0, 2000, 1000), (2, 1))

    mouse = Mouse(0.7, weapon=3)
    with World(Split, seed=1) as world:
        world.add_node()
        world.run(3)
        world.bus.delay = 0.06
        client = world.join(link := Link.named("awful"), mouse)
        world.until(lambda: client.connected and world.owned(Digger))
        world.run(2)
        zones = []
        for dx in [1, -1] * 3:
            mouse.others["dx"] = dx
            mouse.move(world, 1.5)
            zones += [each.game.zone.id for each in world.owned(Digger)]
        mouse.others["dx"] = 0
        world.run(2)
        (head,) = world.owned(Digger)
        assert len(set(zones)) == 2 and head.yaw == pytest.approx(mouse.total, abs=1 / 16)
        link.loss, zone = 1, head.game.zone.id
        world.run(1)
        head.teleport(x=200 if head.x > 1000 else 1800)
        world.run(1)
        (head,) = world.owned(Digger)
        assert (head.weapon, head.swaps) == (3, 1) and head.game.zone.id != zone


def test_the_labs_deltas_keep_to_their_range_at_any_frame_rate():
    generator = InputGenerator(Looking, 1)
    turns = [generator.controls(frame / 120, pressing=False).turn for frame in range(600)]
    assert 4.9 < max(turns) <= 5.001 and -5.001 <= min(turns) < -4.9


# Holding


def test_a_value_holds_through_an_outage_a_drop_and_a_reconnection():
    class Brief(Looking):
        connection_timeout = 1

    sim, identity = Simulation(Brief), tw.Identity(bytes(32))
    client = sim.join(play=lambda _: Hands(weapon=3, dx=1), identity=identity)
    sim.run(1)
    sim.freeze(client)
    sim.run(2)
    head = digger(sim.game, client)
    x = head.x
    assert not head.owner.connected
    sim.join(Link(rtt=0.3), lambda _: Hands(weapon=3), identity=identity)
    sim.run(3)
    assert (head.weapon, head.swaps, head.x, head.owner.connected) == (3, 1, x, True)


@pytest.mark.slow
def test_a_value_holds_under_a_new_host():
    sim = Simulation(type("Game", (Looking,), {"host_migration": True}), seed=1)
    host = sim.join(host=True)
    sim.run(0.5)
    guests = [sim.join(Link(rtt=0.1), lambda _: Hands(weapon=3), 30) for _ in range(2)]
    sim.run(2)
    old = sim.game
    host.close()
    run_until(sim, lambda: sim.game is not old)
    sim.run(2)
    assert [(each.weapon, each.swaps) for each in sim.game.world.all(Digger)] == [(3, 1)] * 2
    assert all(guest.connected for guest in guests)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.slow
def test_a_value_holds_for_a_lost_peer(mode):
    class Brief(Looking):
        connection_timeout = 1

    sim, everyone, _ = peers(mode, "perfect", lambda _: Hands(weapon=3), Brief)
    sim.freeze(everyone[2])
    head = digger(everyone[0].game, everyone[2])
    run_until(sim, lambda: not head.owner.connected)
    late = sim.join(fps=30)
    sim.run(1.5)
    for each in head, digger(late.game, everyone[2]):
        assert (each.weapon, each.swaps) == (3, 1)


# Presses


@pytest.mark.parametrize("mode", ["server", *MODES])
def test_presses_in_an_outage_keep_their_values_and_their_order(mode):
    if mode == "server":
        sim, client = joined(Looking, link := Link(rtt=0.1))
    else:
        sim, (*_, client), link = peers(mode, "perfect", None)
    for tile in range(1, 6):
        client.update(Hands(dig=True, tile=tile, weapon=tile))
        client.update(Hands(tile=99, weapon=9))
        cut(sim, link, 0.5)
    sim.run(2)
    head = own(client, Digger)
    assert (head.dug, head.weapon) == ([(tile, tile) for tile in range(1, 6)], 9)


def test_late_presses_give_no_extra_movement():
    sim, client = joined(Looking, link := Link(rtt=0.1))
    head = digger(sim.game, client)
    for _ in range(8):
        client.update(Hands(dig=True, dx=1))
        cut(sim, link, 0.1)
    for _ in range(45):
        before = head.x
        sim.run(1 / 30)
        assert head.x - before <= 100 / 30 + 1e-9
    assert len(head.dug) == 8


def test_presses_in_one_tick_with_different_values_each_get_a_tick():
    sim, client = joined(Looking)
    for tile in 5, 5, 6, 7:
        client.update(Hands(dig=True, tile=tile))
    sim.run(1)
    assert digger(sim.game, client).dug == [(5, 0), (6, 0), (7, 0)]


def test_a_press_that_is_given_on_every_frame_builds_no_backlog():
    sim = Simulation(Looking)
    client = sim.join(None, lambda c: Hands(dig=sim.now < 3, tile=c.stats.frames % 1000), 144)
    sim.run(3.2)
    count = len(digger(sim.game, client).dug)
    sim.run(1)
    assert len(digger(sim.game, client).dug) == count > 70


# Declarations


@dataclass
class Holder:
    turn: Annotated[float, tw.delta()] = 0


@pytest.mark.parametrize(
    ("base", "hint", "value", "words"),
    [
        (tw.Entity, float, tw.delta(), "belongs in a tw.Input"),
        (tw.Game, int, tw.field(hold=True), "belongs in a tw.Input"),
        (tw.Input, Holder, tw.field(), "belongs on a whole field"),
        (tw.Input, bool, tw.delta(), "must be an int, a float"),
        (tw.Input, float | None, tw.delta(), "must be an int, a float"),
        (tw.Input, float, tw.delta(min=1, max=2), "must include 0"),
        (tw.Input, Annotated[float, tw.delta()], tw.field(default=1), "no other default"),
        (tw.Input, Annotated[float, tw.delta()], tw.field(hold=True), "cannot hold"),
        (tw.Input, int, tw.field(hold=1), "True or False"),
        (tw.Input, Digger | None, tw.field(hold=True), "not for an entity"),
    ],
)
def test_a_wrong_declaration_is_refused(base, hint, value, words):
    with pytest.raises(tw.DeclarationError, match=words):
        type("Wrong", (base,), {"__annotations__": {"it": hint}, "it": value})


def test_a_delta_is_checked_but_not_clamped_and_ends_that_differ_are_told_apart():
    assert Hands(turn=500).turn == 500
    with pytest.raises(ValueError, match="finite"):
        Hands(turn=float("nan"))

    class Plain(Hands):
        weapon: int = tw.field(hold=False)

    sim = Simulation(Looking)
    client = sim.join(game=type("Other", (Looking,), {"controls": Plain}))
    sim.run(1)
    assert "controls.weapon is int(min=0, max=9) held" in str(client.error)
