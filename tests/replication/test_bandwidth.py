"""Budgets, priorities, send rates and congestion."""

import math
import random
import statistics

import numpy as np
import pytest
from arena import Arena, Controls, Rock, Ship
from internals import link_of
from support import frames, game_with, joined, own, run_until, weave

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import Crowd, Mover


class Gnat(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    at: int


class Cloud(tw.Game):
    """Entities that jitter, and so cannot be guessed. Each shows the tick that it is from."""

    tick_rate = 30
    entities = (Gnat,)
    count = 500

    def __post_init__(self):
        self.received = []

    def on_start(self):
        self.rng = np.random.default_rng(1)
        for x, y in self.rng.uniform(-1000, 1000, (self.count, 2)):
            self.world.spawn(Gnat(x=x, y=y))

    def on_join(self, player):
        player.viewpoint = (0, 0)

    def step(self, dt):
        columns = self.world.columns(Gnat)
        columns.x += self.rng.normal(size=len(columns.x))
        columns.y += self.rng.normal(size=len(columns.y))
        columns.at = self.tick

    @tw.rpc("all")
    def deliver(self, data: bytes) -> None:
        self.received.append(len(data))


def cloud(link, fps=60, seed=1, **settings):
    sim, client = joined(type("Game", (Cloud,), settings), link, fps=fps, seed=seed)
    client.tuning.eager = False
    return sim, client


def ages(sim, client):
    """In seconds, nearest first."""
    columns = client.view.columns(Gnat)
    return (sim.game.tick - columns.at[np.argsort(np.hypot(columns.x, columns.y))]) / 30


def watch(sim, link, seconds):
    """The bytes a second, and the time that each tick's last packet spent in the link's queue."""
    before, waits = link.bytes_down, []
    for _ in range(seconds * 30):
        sim.run(1 / 30)
        waits.append(link.down.last_delay - link.down.delay)
    return (link.bytes_down - before) / seconds, waits


@pytest.mark.parametrize("rtt", [0.02, 0.1, 0.2])
def test_on_a_narrow_link_the_queue_stays_short_and_near_entities_fresh(rtt):
    link = Link(rtt, rate=128_000, queue=10)
    sim, client = cloud(link)
    sim.run(4)
    for _ in range(12):
        rate, waits = watch(sim, link, 5)
        assert statistics.mean(waits) < 0.06
        assert np.percentile(waits, 95) < 0.1
        assert rate > 0.85 * 16_000
        seen = ages(sim, client)
        assert len(seen) == 500
        assert seen[:20].max() < rtt / 2 + 0.25
        assert seen.max() < 3


def test_a_link_that_drops_what_it_has_no_room_for_is_not_flooded():
    link = Link(0.06, rate=128_000, queue=0.02)
    sim, client = cloud(link)
    sim.run(5)
    assert 0.8 * 16_000 < watch(sim, link, 20)[0] < 1.2 * 16_000
    assert ages(sim, client).max() < 5


def test_it_sends_less_when_the_link_narrows_and_all_again_when_it_clears():
    link = Link(0.06, queue=10)
    sim, _ = cloud(link)
    usual, _ = watch(sim, link, 3)
    link.rate = 128_000
    sim.run(3)
    assert max(watch(sim, link, 5)[1]) < 0.12
    link.rate = math.inf
    sim.run(5)
    thinned = sim.game.players[0].thinned
    assert watch(sim, link, 3)[0] == pytest.approx(usual, rel=0.1)
    assert sim.game.players[0].thinned == thinned > 0


@pytest.mark.parametrize(
    ("link", "fps"), [("perfect", 14.9), ("typical", 29.7), ("bad", 60), ("bad", 19), ("awful", 60)]
)
def test_loss_jitter_and_slow_frames_are_not_taken_for_a_full_link(link, fps):
    sim, _ = cloud(link, fps)
    thinned = sim.game.players[0].thinned
    sim.run(30)
    assert sim.game.players[0].thinned == thinned


@pytest.mark.parametrize("mishap", ["longer route", "outage", "freeze"])
def test_full_rate_is_back_soon_after(mishap):
    link = Link(0.03)
    sim, client = cloud(link)
    if mishap == "longer route":
        link.rtt = 0.25
    elif mishap == "freeze":
        sim.freeze(client, 3)
        sim.run(3)
    else:
        link.loss = 1
        sim.run(3)
        link.loss = 0
    sim.run(3)
    thinned = sim.game.players[0].thinned
    sim.run(3)
    assert sim.game.players[0].thinned == thinned


@pytest.mark.parametrize(("rate", "count", "size"), [(2e6, 100, 10**6), (128e3, 500, 30_000)])
def test_a_large_message_and_snapshots_share_the_link(rate, count, size):
    link = Link(0.06, rate=rate, queue=10)
    sim, client = cloud(link, count=count)
    sim.run(4)
    began, nearest = sim.now, []
    sim.game.deliver(random.Random(1).randbytes(size))
    while not client.game.received:
        sim.run(0.1)
        nearest.append(ages(sim, client)[:5].max())
        assert sim.now - began < 15
    assert statistics.mean(nearest) < 0.25
    assert max(nearest) < 0.4


def test_within_a_budget_what_is_near_or_important_is_sent_more_often():
    sim, client = cloud(Link(0.05), send_budget=10_000)
    by_distance = sorted(sim.game.world.all(Gnat), key=lambda gnat: math.hypot(gnat.x, gnat.y))
    near, far, boss = by_distance[0], by_distance[-2], by_distance[-1]
    boss.importance = 6
    versions = {near.id: set(), far.id: set(), boss.id: set()}
    for _ in frames(sim, 20):
        for id, seen in versions.items():
            seen.add(client.view.get(id).at)
    assert len(versions[near.id]) > 0.9 * 20 * 30
    assert len(versions[far.id]) > 5
    assert len(versions[boss.id]) > 2.5 * len(versions[far.id])


def test_importance_is_a_types_or_an_entitys_and_must_be_positive():
    class Boss(Gnat):
        importance = 4

    first, second = Boss(), Boss()
    second.importance = 9
    assert (Boss.importance, first.importance, second.importance, Gnat().importance) == (4, 4, 9, 1)
    with pytest.raises(ValueError, match=r"Boss\.importance"):
        first.importance = 0
    with pytest.raises(tw.DeclarationError, match=r"Bad\.importance"):
        type("Bad", (Gnat,), {"importance": "high"})


def test_a_budget_too_small_for_every_snapshot_is_still_kept():
    link = Link(0.05)
    sim, client = cloud(link, tick_rate=60, send_budget=1500, count=40)
    assert watch(sim, link, 10)[0] == pytest.approx(1500, rel=0.02)
    assert ages(sim, client).max() < 10


def test_entities_at_rest_cost_no_bytes_and_keep_no_feed_awake():
    def cost(count):
        link = Link(0.1)
        sim, client = joined(Arena, link, weave)
        for index in range(count):
            sim.game.world.spawn(Rock(x=index))
        run_until(sim, lambda: len(client.view.all(Rock)) == count)
        client.tuning.eager = False
        sim.run(2)
        rate, _ = watch(sim, link, 2)
        return rate, sim.server.room.authority.seats.audience[0].outbox.feeds.table.awake.count

    (empty, awake), (full, still_awake) = cost(0), cost(3000)
    assert full == pytest.approx(empty, rel=0.03)
    assert awake == still_awake == 1


def test_predicted_entities_arrive_together_whatever_the_budget_and_the_loss():
    class Ball(tw.Entity):
        x: float
        predicted_by = "all"

        def step(self, dt):
            self.x += dt

    def step(self, dt):
        for rock in self.world.all(Rock):
            rock.x = self.random.random()

    sim, client = joined(game_with(Ship, Rock, Ball, step=step, send_budget=5000), "bad", weave)
    for _ in range(400):
        sim.game.world.spawn(Rock())
    balls = [sim.game.world.spawn(Ball()) for _ in range(5)]
    sim.run(2)
    replicas = [link_of(client).receiver.replicas[each.id] for each in (own(client), *balls)]
    for _ in frames(sim, 5):
        assert {replica.ticks[-1] for replica in replicas} == {link_of(client).receiver.newest}
    assert all(client.predicts(client.view.get(ball.id)) for ball in balls)


class Cow(tw.Entity):
    x: float = tw.field(step=0.001)
    heading: float = tw.angle(turn=360)
    steps: int
    moo: int = tw.field(rate=60)

    def step(self, dt):
        self.x += 2 * dt
        self.heading = (self.heading + 90 * dt) % 360
        self.steps += 1


class SlowCow(Cow):
    send_rate = 5


def test_a_types_rate_saves_bytes_even_when_acks_are_slow():
    def cost(cls):
        link = Link(0.15)
        sim, _ = joined(game_with(Ship, cls, send_rate=60), link)
        idle, _ = watch(sim, link, 1)
        for index in range(200):
            sim.game.world.spawn(cls(x=index / 7, heading=index))
        sim.run(2)
        return watch(sim, link, 3)[0] - idle

    assert cost(SlowCow) < cost(Cow) / 3


def test_with_a_rate_position_and_angles_glide_and_other_fields_step():
    sim, client = joined(game_with(Ship, SlowCow), Link(0.1))
    cow = sim.game.world.spawn(SlowCow())
    sim.run(2)
    copy, seen = client.view.get(cow.id), []
    for frame in frames(sim, 4):
        cow.moo = frame
        seen.append((copy.x, copy.heading, copy.steps, copy.moo))
    xs, headings, steps, moos = zip(*seen, strict=True)
    assert np.diff(xs) == pytest.approx(2 / 60, rel=0.1)
    assert np.diff(headings) % 360 == pytest.approx(90 / 60, rel=0.1)
    assert 20 <= len(set(steps)) <= 21
    assert len(set(moos)) > 110


def test_a_teleport_is_not_held_back_or_smeared_by_a_rate():
    sim, client = joined(game_with(Ship, SlowCow))
    cow = sim.game.world.spawn(SlowCow())
    sim.run(1)
    cow.teleport(x=1000)
    xs = [client.view.get(cow.id).x for _ in frames(sim, 0.12)]
    assert all(x < 3 or x >= 1000 for x in xs)
    assert xs[-1] >= 1000


def test_a_rewind_has_a_gliding_entity_where_it_was_drawn():
    rewound, drawn = {}, {}

    def step(self, dt):
        if self.players and self.tick % 40 == 0:
            past = self.world.as_seen_by(self.players[0])
            rewound[past.time] = [cow.x for cow in past.all(SlowCow)]

    def play(client):
        drawn[client.view.time] = [cow.x for cow in client.view.all(SlowCow)]
        return Controls()

    sim, _ = joined(game_with(Ship, SlowCow, step=step), "typical", play)
    sim.game.world.spawn(SlowCow())
    sim.run(20)
    times = rewound.keys() & drawn.keys()
    assert len(times) > 25
    assert all(rewound[time] == pytest.approx(drawn[time], abs=0.002) for time in times)


@pytest.mark.parametrize("link", ["perfect", "typical"])
def test_the_crowd_takes_under_120_bytes_of_payload_a_tick(link):
    sim, link = Simulation(Crowd, seed=1), Link.named(link)
    sim.game.prepare(1000, resting=0, seed=3)
    clients = [sim.join(link) for _ in range(10)]
    sim.run(3)
    rate, _ = watch(sim, link, 5)
    assert rate / 30 / len(clients) - 26 - 28 < 120
    assert statistics.mean(len(client.view.all(Mover)) for client in clients) > 75


def test_a_rewind_now_and_then_has_every_entity_however_seldom_it_is_sent():
    counts = []

    def step(self, dt):
        Cloud.step(self, dt)
        if self.tick % 60 == 0 and self.players and self.players[0].inputs.used:
            counts.append(len(self.world.as_seen_by(self.players[0]).all(Gnat)))

    sim, _ = cloud(Link(0.1), count=300, send_budget=4000, step=step)
    counts.clear()
    sim.run(20)
    assert counts == [300] * 10


@pytest.mark.parametrize("link", ["perfect", "typical", "awful"])
@pytest.mark.parametrize("first_at", [300, 301, 317])
def test_the_first_rewind_of_a_game_with_no_hitboxes_is_as_it_was_drawn(link, first_at):
    """Until then, the server keeps only as much of what it sent as such a rewind could need."""
    rewound, drawn = {}, {}

    class Moth(tw.Entity):
        x: float = tw.field(step=0.001)

        def step(self, dt):
            self.x += self.game.random.uniform(-1, 1)

    def step(self, dt):
        if self.tick == first_at:
            past = self.world.as_seen_by(self.players[0])
            rewound[past.time] = [moth.x for moth in past.all(Moth)]

    def play(client):
        drawn[client.view.time] = [moth.x for moth in client.view.all(Moth)]

    sim = Simulation(type("Game", (tw.Game,), {"entities": (Moth,), "step": step}), seed=1)
    sim.join(Link.named(link), play)
    for _ in range(80):
        sim.game.world.spawn(Moth())
    sim.run(5.5)
    [(time, places)] = rewound.items()
    assert places == pytest.approx(drawn[time], abs=0.002)
    assert len(places) == 80


@pytest.mark.parametrize("burst", ["blobs", "teleports"])
def test_a_burst_of_long_records_after_a_few_short_ones_arrives_whole(burst):
    class Drone(tw.Entity):
        x: float = tw.field(step=0.001)
        note: bytes = b""

        def step(self, dt):
            self.x += dt

    rng = random.Random(1)
    sim = Simulation(type("Game", (tw.Game,), {"entities": (Drone,)}), seed=1)
    client = sim.join(Link())
    drones = [sim.game.world.spawn(Drone(x=index)) for index in range(400)]
    sim.run(2)
    for drone in drones[4:]:
        if burst == "blobs":
            drone.note = rng.randbytes(100)
        else:
            drone.x = rng.uniform(-1e9, 1e9)
    sim.run(1)
    seen = client.view.all(Drone)
    assert [each.note for each in seen] == [each.note for each in drones]
    assert [each.x for each in seen] == pytest.approx([each.x for each in drones], abs=0.2)
