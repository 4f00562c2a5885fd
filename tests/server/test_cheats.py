"""Modified clients: what they gain, and what the game is told. And honest ones on bad links."""

import math

import cheats
import pytest
from internals import connection_of, link_of, transport_of
from support import joined, own, run_until

import tickwire as tw
from tickwire.codec.buffers import Writer
from tickwire.replication.input_commands import plain_moment
from tickwire.testing import Link, Simulation


class Chest(tw.Entity):
    x: float
    opened: int

    @tw.rpc("server")
    def open(self):
        self.opened += 1


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    mark: Chest | None
    fire: bool = tw.press()


class Runner(tw.Entity):
    x: float = tw.field(step=0.01)
    marked: int

    def control(self, controls, dt):
        self.x += controls.dx * 5 * dt
        self.marked = controls.mark.id if controls.mark else 0


class Kart(tw.Entity):
    motion = tw.DeadReckoning(0.5, sender="owner", max_speed=5)
    interest = tw.Always()

    y: float = tw.field(step=0.01)

    def control(self, controls, dt):
        self.y += controls.dx * 5 * dt


class Track(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Runner, Kart, Chest)
    interest = tw.Radius(20)

    def __post_init__(self):
        self.violations, self.looted = [], []

    def on_join(self, player):
        player.viewpoint = self.world.spawn(Runner(), owner=player)
        self.world.spawn(Kart(), owner=player)

    def on_violation(self, player, violation):
        assert player in self.players
        self.violations.append(violation)

    @tw.rpc("server")
    def loot(self, chest: Chest, others: list[Chest]):
        self.looted += [chest, *others]


def kinds(sim):
    return {violation.kind for violation in sim.game.violations}


def encoded(naturals, integers=()):
    writer = Writer()
    for number in naturals:
        writer.natural(number)
    for number in integers:
        writer.integer(number)
    return writer.finish()


@pytest.mark.parametrize("cls", [Runner, Kart])
@pytest.mark.parametrize("link", ["perfect", "bad"])
def test_a_clock_that_runs_twice_as_fast_gains_under_one_percent(cls, link):
    sim = Simulation(Track)
    clients = [sim.join(Link.named(link), lambda client: Controls(dx=1), fps) for fps in (60, 120)]
    sim.machine_of(clients[1]).clock = lambda: 2 * sim.now
    run_until(sim, lambda: all(client.connected for client in clients))
    honest, cheat = (sim.game.world.get(own(client, cls).id) for client in clients)
    axis = "x" if cls is Runner else "y"
    sim.run(1)
    starts = getattr(honest, axis), getattr(cheat, axis)
    sim.run(30)
    assert getattr(honest, axis) - starts[0] == pytest.approx(150, abs=0.5)
    assert getattr(cheat, axis) - starts[1] <= 150 * 1.01


def test_two_inputs_a_tick_gain_nothing_and_are_reported():
    sim, client = joined(Track)
    (runner,), first = sim.game.world.all(Runner), sim.game.tick + 5
    cheats.stop_ticking(client)
    for tick in range(1800):
        cheats.send_inputs(client, [first + 2 * tick, first + 2 * tick + 1], (64, 0, 0))
        sim.run(1 / 60)
    assert 50 < runner.x <= 150
    assert kinds(sim) == {"speed"}
    assert sim.game.violations[0].evidence["seconds"] > 10


@pytest.mark.parametrize(("gain", "velocity"), [(0.009, 0), (0, 15)], ids=["rounding", "leeway"])
def test_the_leeway_of_each_fix_does_not_add_up(gain, velocity):
    sim, client = joined(Track)
    sim.run(0.2)
    (kart,) = sim.game.world.all(Kart)
    cheats.stop_ticking(client)
    sim.run(0.2)
    type, place, teleports = Track._tw_schema.shapes.index(Kart._tw_shape), 0, 0
    for step in range(1800):
        if velocity or kart._tw_teleports != teleports:
            place, teleports = kart.y, kart._tw_teleports
        place += 0 if velocity else 5 / 60 + gain / 2
        if not velocity or step % 3 == 0:
            fix = encoded([type, kart.id], [teleports, round(place * 100), velocity * 8])
            cheats.send_inputs(client, [sim.game.tick + 2], (0, 0, 0), fix)
        sim.run(1 / 60)
    assert 10 < kart.y <= 5 * 31.5 * 1.01


def test_fixes_cannot_be_saved_up_for_a_leap():
    sim, client = joined(Track)
    (kart,) = sim.game.world.all(Kart)
    cheats.stop_ticking(client)
    type, start = Track._tw_schema.shapes.index(Kart._tw_shape), sim.game.tick + 10
    sim.run(31)
    for second in range(1, 31):
        fix = encoded([type, kart.id], [0, 490 * second, 0])
        cheats.send_inputs(client, [start + 60 * second], (0, 0, 0), fix)
    sim.run(0.2)
    assert kart.y == 0


def test_one_who_plays_on_without_acknowledging_has_no_control():
    link = Link()
    sim, client = joined(Track, link)
    link.down.loss = 1
    cheats.stop_ticking(client)
    (runner,) = sim.game.world.all(Runner)
    link_of(client).connection.transmit = lambda now: None
    connection, send = connection_of(client), transport_of(client).send
    for _ in range(15 * 60):
        cheats.send_inputs(client, [sim.game.tick + 3], (64, 0, 0))
        for datagram in connection.poll_packets(1):
            send(datagram)
        sim.run(1 / 60)
    assert runner.x == pytest.approx(50, abs=0.5)


def chests(link=None):
    sim, client = joined(Track, link)
    near, far = (sim.game.world.spawn(Chest(x=x)) for x in (5, 500))
    sim.run(1)
    return sim, client, near, far


def test_a_call_on_anothers_entity_is_refused_and_says_nothing_of_hidden_ones():
    sim, client, near, far = chests()
    requests = [cheats.call(client, "open", id) for id in (near.id, far.id, 999)]
    sim.run(1)
    reasons = ["the entity is not yours"] + ["the entity has gone"] * 2
    assert [request.reason for request in requests] == reasons
    assert [(each.kind, each.outcome, each.evidence) for each in sim.game.violations] == [
        ("ownership", "refused", {"entity": chest}) for chest in (near, far)
    ]
    assert (near.opened, far.opened) == (0, 0)


def test_a_fix_for_anothers_entity_is_refused():
    sim, client = joined(Track)
    other = sim.game.world.spawn(Kart(), owner=sim.game.add_bot())
    type = Track._tw_schema.shapes.index(Kart._tw_shape)
    fix = encoded([type, other.id], [0, 1, 0])
    cheats.send_inputs(client, [sim.game.tick + 10], (0, 0, 0), fix)
    sim.run(1)
    assert (other.y, kinds(sim)) == (0, {"ownership"})


def test_a_hidden_entity_in_an_argument_is_like_one_that_has_gone():
    sim, client, near, far = chests()
    hidden, absent = (cheats.call(client, "loot", 0, encoded([id, 0])) for id in (far.id, 999))
    cheats.call(client, "loot", 0, encoded([near.id, 2, far.id, near.id]))
    sim.run(1)
    assert (hidden.status, hidden.reason) == ("refused", absent.reason)
    assert (sim.game.looted, kinds(sim)) == ([near, near], {"hidden"})
    assert sim.game.violations[0].evidence == {"entity": far}


def test_a_hidden_entity_in_an_input_is_none():
    sim, client, near, far = chests()
    (runner,), (player,) = sim.game.world.all(Runner), sim.game.players
    for chest, marked in ((near, near.id), (far, 0)):
        cheats.see_everything(client, sim.game)
        client.update(Controls(mark=chest))
        sim.run(0.5)
        assert (runner.marked, bool(player.violations)) == (marked, chest is far)


def test_a_client_that_is_only_behind_the_times_is_not_reported():
    sim, client, near, far = chests(Link(rtt=0.4))
    mine = sim.game.world.spawn(Chest(x=1), owner=sim.game.players[0])
    sim.run(1)
    seen, seen_mine = client.view.get(near.id), client.view.get(mine.id)
    client.update(Controls(mark=seen))
    near.x, mine.x, mine.owner = far.x, far.x, None
    sim.run(0.1)
    in_time, given_up = client.game.loot(seen, []), seen_mine.open()
    sim.run(80)
    too_late = client.game.loot(seen, [])
    seen_mine.open()
    sim.run(1)
    assert [each.status for each in (in_time, given_up, too_late)] == ["confirmed"] + [
        "refused"
    ] * 2
    assert (sim.game.world.all(Runner)[0].marked, sim.game.violations) == (0, [])


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        (lambda command: command.tick + 20, "has not come"),
        (lambda command: command.moment.time - 15 * (command.tick % 30 == 0), "before the last"),
        (lambda command: command.tick - 50, "does not fit"),
    ],
    ids=["the future", "backtracking", "always long ago"],
)
def test_false_rewind_claims_are_reported(lie, words):
    sim, client = joined(Track, Link(rtt=0.1))
    cheats.rewrite_commands(client, lambda c: setattr(c, "moment", plain_moment(lie(c))))
    sim.run(12)
    violation = sim.game.violations[-1]
    assert (kinds(sim), words in violation.detail) == ({"rewind"}, True)
    assert violation.evidence["claimed"] != violation.evidence["allowed"]


@pytest.mark.parametrize("link", ["perfect", "awful"])
@pytest.mark.parametrize("fps", [1, 2, 3, 5])
def test_a_slow_frame_rate_is_no_violation(fps, link):
    sim = Simulation(Track, seed=1)
    client = sim.join(Link.named(link), lambda c: Controls(fire=c.stats.frames % 3 == 0), fps)
    sim.run(30)
    inputs = sim.game.players[0].inputs
    assert (client.connected, sim.game.violations) == (True, [])
    assert inputs.false_claims <= inputs.used // 20


def test_packets_that_waited_through_a_stall_are_no_violation(monkeypatch):
    """A worker is told when each packet came to the first process, however late it reads it."""
    sim, _ = joined(Track, play=lambda _: Controls(dx=1))
    handle = sim.server.handle_datagrams
    monkeypatch.setattr(sim.server, "handle_datagrams", lambda batch, now: handle(batch, now - 1))
    sim.run(0.2)
    assert sim.game.violations == []


def test_an_impossible_input_is_reported_before_its_player_leaves():
    sim, client = joined(Track)
    cheats.send_inputs(client, [sim.game.tick + 10], (6400, 0, 0))
    (runner,) = sim.game.world.all(Runner)
    sim.run(1)
    assert [(each.kind, each.outcome) for each in sim.game.violations] == [("protocol", "kicked")]
    assert (runner.x, client.error.cause, sim.game.players) == (0, "protocol", ())
    assert "out of range" in client.error.reason


def test_the_hook_can_ban_and_a_flood_of_violations_is_logged_sparingly(caplog):
    class Strict(Track):
        def on_violation(self, player, violation):
            if player.violations.total() >= 100:
                self.ban(player, violation.detail)

    sim, client = joined(Strict)
    chest = sim.game.world.spawn(Chest())
    while not client.error:
        cheats.call(client, "open", chest.id)
        sim.run(1 / 60)
    assert client.error.reason == "banned: called open on a Chest that is not theirs"
    assert caplog.messages == [
        "violation by player 1: ownership, refused: called open on a Chest that is not theirs"
    ]


TRACES = ["5g_arterial_fast.csv", "5g_rural_outages.csv", "5g_rural_weak.csv", "5g_urban_drive.csv"]
TRACES += ["ATT-LTE-driving-2016.up", "Verizon-LTE-short.up"]


@pytest.mark.parametrize("name", ["awful", *TRACES])
@pytest.mark.slow
def test_an_honest_client_is_never_flagged(name, outside_data):
    """It presses, drives at its top speed, and names and calls entities as they come and go."""

    def play(client):
        frame, near = client.stats.frames, client.view.all(Chest)
        for chest in near if frame % 6 == 0 else ():
            chest.open() if chest.owner is client.player else client.game.loot(chest, near)
        dx = math.copysign(1, math.sin(frame / 200))
        return Controls(dx=dx, mark=near[0] if near else None, fire=frame % 9 == 0)

    class Busy(Track):
        def step(self, dt):
            for chest in self.world.all(Chest):
                chest.x = 40 * math.sin(self.tick / 50 + chest.id)
                if (self.tick + 40 * chest.id) % 150 == 0:
                    chest.owner = None if chest.owner else self.random.choice(self.players)

    link = Link.named(name) if name == "awful" else Link.from_trace(outside_data(f"network/{name}"))
    sim = Simulation(Busy, seed=1)
    clients = [sim.join(link, play, fps) for fps in (20, 60)]
    run_until(sim, lambda: sim.game.players)
    for _ in range(4):
        sim.game.world.spawn(Chest())
    sim.run(link.up.trace.duration if link.up.trace else 120)
    assert [client.error for client in clients] == [None, None]
    assert (sim.game.violations, len(sim.game.looted) > 100) == ([], True)
