"""Ticks, clocks and inputs."""

import itertools
import math
import random

import pytest
from arena import Arena, Controls, Rock, Ship
from support import joined, own, weave
from taps import Tap

import tickwire as tw
from tickwire.codec.buffers import Malformed
from tickwire.net.room_contexts import simulated_context
from tickwire.replication import input_commands
from tickwire.testing import Link, Simulation
from tickwire.testing.virtual_servers import SimulatedServer


def delay(client):
    return client.stats.lead + client.stats.interpolation_delay


def assert_settled(sim, client, usual):
    corrections = client.stats.corrections
    sim.run(2)
    assert client.stats.corrections == corrections
    assert delay(client) == pytest.approx(usual, abs=0.04)


def test_one_over_the_tick_rate_is_exactly_one_tick():
    sim = Simulation(Arena)
    for tick in range(1, 3000):
        sim.run(1 / 60)
        assert sim.game.tick == tick


def test_the_same_seed_gives_the_same_run():
    def run(seed):
        link = Link.named("awful")
        sim, client = joined(link=link, play=weave, seed=seed)
        sim.run(3)
        return link.bytes_down, link.bytes_up, client.stats, sim.game.random.random()

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize("fps", [5, 20, 59, 144, 240])
def test_speed_does_not_depend_on_the_frame_rate(fps):
    sim, _ = joined(link="typical", play=lambda client: Controls(dx=1), fps=fps)
    ship = sim.game.world.all(Ship)[0]
    start = ship.x
    sim.run(4)
    assert ship.x - start == pytest.approx(20)


@pytest.mark.parametrize("fps", [12, 60, 300])
@pytest.mark.parametrize("link", ["perfect", "bad", "awful"])
def test_one_action_a_tap_whether_a_frame_spans_0_1_or_5_ticks(fps, link):
    taps, rng = [-1], random.Random(1)

    def play(client):
        tap = client.connected and sim.now < 12 and sim.now - taps[-1] > 0.06 and rng.random() < 0.4
        if tap:
            taps.append(sim.now)
        return Controls(fire=True) if tap else rng.choice([None, Controls()])

    sim = Simulation(Arena)
    client = sim.join(Link.named(link), play, fps)
    sim.run(16)
    assert sim.game.world.all(Ship)[0].shots == own(client).shots == len(taps) - 1 > 30


def test_presses_within_a_tick_merge_and_none_keeps_what_is_held():
    sim, client = joined()
    for _ in range(3):
        client.update(Controls(dx=1, fire=True))
    sim.run(1)
    assert own(client).shots == 1
    assert own(client).x == pytest.approx(5, abs=0.2)


def test_presses_made_during_an_outage_all_happen_once():
    link = Link(rtt=0.1)
    sim, client = joined(link=link)
    link.loss = 1
    for _ in range(30):
        client.update(Controls(fire=True))
        sim.run(0.1)
    link.loss = 0
    sim.run(3)
    assert sim.game.world.all(Ship)[0].shots == 30


def test_each_input_is_applied_once_and_in_order():
    applied = []

    class Counted(tw.Input):
        number: int

    class Tally(tw.Entity):
        def control(self, controls, dt):
            if self.world.is_authority:
                applied.append(controls.number)

    class Tallies(tw.Game):
        controls = Counted
        entities = (Tally,)

        def on_join(self, player):
            self.world.spawn(Tally(), owner=player)

    numbers = itertools.count()
    link = Link(rtt=0.15, loss=0.05, duplicate=0.3)
    sim, _ = joined(Tallies, link, lambda client: Counted(number=next(numbers)), fps=240)
    applied.clear()
    inputs = sim.game.players[0].inputs
    before = inputs.missed
    sim.run(60)
    missed = inputs.missed - before
    assert (len(applied), sorted(applied)) == (3600, applied)
    # Only a tick whose every copy was lost repeats the input before it.
    assert len(set(applied)) == 3600 - missed > 3596


def test_without_input_the_controls_are_held_and_then_let_go():
    sim, client = joined(play=lambda client: Controls(dx=1))
    ship = sim.game.world.all(Ship)[0]
    start = ship.x
    sim.freeze(client)
    sim.run(3)
    assert 2.5 <= ship.x - start < 3


def test_holding_inputs_back_for_a_burst_gains_no_speed():
    sim, client = joined(play=lambda client: Controls(dx=1))
    ship, tap = sim.game.world.all(Ship)[0], Tap(sim, client)
    tap.holds_back = True
    for _ in range(5):
        for _ in range(20):
            before = ship.x
            sim.run(1 / 60)
            assert ship.x - before <= 5 / 60 + 1e-9
        while tap.sent:
            tap.to_server(tap.sent.pop(0))


def test_an_input_outside_its_range_is_refused():
    schema = Arena._tw_schema
    shape = schema.controls
    forged = input_commands.InputCommand(5, (65, 0, 0), input_commands.plain_moment(0))
    with pytest.raises(Malformed, match="out of range"):
        input_commands.InputDecoder(shape.layout, shape.neutral).decode(
            input_commands.encode([forged], schema), 0, 0
        )


@pytest.mark.parametrize("mishap", ["freeze", "stall"])
def test_recovery_from_a_frozen_client_or_a_stalled_server(mishap):
    sim, client = joined(link=Link(rtt=0.1), play=weave)
    rock = sim.game.world.spawn(Rock(speed=1))
    sim.run(4)
    usual, tick = delay(client), sim.game.tick
    if mishap == "freeze":
        sim.freeze(client, 5)
        sim.run(5)
    else:
        sim.stall(3)
        sim.run(3)
        assert sim.game.tick - tick == 15
    sim.run(1.5)
    assert_settled(sim, client, usual)
    assert 0 < rock.x - client.view.get(rock.id).x < 0.15


def test_inputs_are_on_time_within_2_s_of_a_rise_in_latency_and_the_delay_falls_again():
    link = Link(rtt=0.03)
    sim, client = joined(link=link, play=weave)
    sim.run(3)
    usual = delay(client)
    link.rtt = 0.25
    sim.run(2)
    assert_settled(sim, client, usual + 0.22)
    link.rtt = 0.03
    sim.run(4)
    assert_settled(sim, client, usual)


def test_a_coarse_clock_keeps_the_average_rate():
    grain = 0.015625
    server = SimulatedServer(
        Arena(), simulated_context(lambda: 0.0, random.Random(1).randbytes, tw.Bans()), bytes(32)
    )
    now = 0.0
    while now < 100:
        now = math.ceil(server.wake_at / grain) * grain
        server.advance(now)
    assert server.room.game.tick == pytest.approx(now * 60, abs=1)

    sim, client = joined(play=weave, fps=64)
    sim.machine_of(client).clock = lambda: sim.now // grain * grain
    sim.run(3)
    assert_settled(sim, client, 0.06)


def test_time_is_as_precise_after_a_week():
    def run(uptime):
        sim, drawn = Simulation(Arena), []
        sim.server.room.authority.tick += uptime * 60
        sim.server.room.connections.origin -= uptime
        rock = sim.game.world.spawn(Rock(speed=1))
        client = sim.join(Link(rtt=0.1), weave)
        sim.machine_of(client).clock = lambda: sim.now + uptime
        sim.run(3)
        for _ in range(120):
            sim.run(1 / 60)
            drawn += [client.view.get(rock.id).x, own(client).x]
        assert (sim.game.tick - uptime * 60, client.stats.corrections) == (300, 0)
        return drawn

    assert run(7 * 86400) == pytest.approx(run(0), abs=1e-3)


def test_leave_rejoin_and_take_over_the_same_entity():
    class Hotseat(Arena):
        def on_start(self):
            self.ship = self.world.spawn(Ship())

        def on_join(self, player):
            self.ship.owner = player

        def on_leave(self, player):
            self.ship.owner = None

    sim, first = joined(Hotseat, play=lambda client: Controls(dx=1))
    sim.run(10)
    first.close()
    sim.run(0.1)
    second = sim.join(play=lambda client: Controls(dy=1))
    sim.run(0.5)
    assert sim.game.ship.y > 1.5
    assert second.stats.corrections == 0


@pytest.mark.parametrize("fps", [15, 20, 30, 60, 120])
@pytest.mark.parametrize("rtt", [0, 0.1])
def test_the_input_clock_holds_when_frames_are_locked_to_ticks(fps, rtt):
    sim, _ = joined(link=Link(rtt), fps=fps)
    inputs = sim.game.players[0].inputs
    missed = inputs.missed
    sim.run(90)
    assert inputs.missed == missed


@pytest.mark.parametrize("skew", [0.99, 1.01])
def test_a_client_whose_clock_runs_slow_or_fast_keeps_in_step(skew):
    sim = Simulation(Arena)
    client = sim.join(Link(rtt=0.1), weave)
    sim.machine_of(client).clock = lambda: sim.now * skew
    sim.run(60)
    assert_settled(sim, client, 0.19)
