"""Joining, leaving and being refused, through the simulator."""

import base64
import gc
import random
import weakref

import pytest
from arena import Arena, Controls, Rock, Ship
from support import joined, own, run_until, weave
from taps import Tap

import tickwire as tw
from tickwire.testing import Link, Simulation


def refusal(sim, client):
    run_until(sim, lambda: client.error)
    with pytest.raises(tw.Disconnected) as caught:
        client.update()
    assert not client.connected
    return caught.value.cause, str(caught.value)


def test_twenty_joins_at_once_for_four_seats():
    class Small(Arena):
        max_players = 4

    sim = Simulation(Small)
    clients = [sim.join(Link.named("bad")) for _ in range(20)]
    sim.run(5)
    assert sum(client.connected for client in clients) == len(sim.game.players) == 4
    refusals = {refusal(sim, client) for client in clients if not client.connected}
    assert refusals == {("full", "the server is full (4 players)")}
    next(client for client in clients if client.connected).close()
    sim.run(1)
    another = sim.join()
    sim.run(1)
    assert another.connected


@pytest.mark.parametrize(
    ("given", "words"), [("sesame ", "wrong password"), (None, "a password is needed")]
)
def test_passwords(given, words):
    sim = Simulation(Arena, password="sesame")
    good = sim.join(password="sesame")
    assert refusal(sim, sim.join(Link.named("bad"), password=given)) == ("password", words)
    assert good.connected
    assert sim.game.comings == ["join 1"]


def variant(ship=None, **namespace):
    ship = type("Ship", (Ship,), ship or {})
    return type("Arena", (Arena,), {"entities": (ship, Rock), **namespace})


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (variant({"__annotations__": {"fuel": int}}), "only this client has Ship.fuel"),
        (variant(wave=tw.rpc("server")(lambda self: None)), "only this client has game.wave()"),
        (variant(entities=(Ship,)), "only the server has Rock"),
        (
            variant({"__annotations__": {"name": int}}),
            "Ship.name is str on the server but int here",
        ),
        (variant(tick_rate=30), "tick_rate is 60.0 on the server but 30.0 here"),
        (variant(game_version="2"), "game_version is '' on the server but '2' here"),
    ],
)
def test_another_version_is_refused_with_the_difference(other, words):
    sim = Simulation(Arena)
    cause, reason = refusal(sim, sim.join(Link.named("bad"), game=other))
    assert (cause, sim.game.comings) == ("version", [])
    assert words in reason


def test_a_server_may_run_a_subclass():
    sim = Simulation(type("Secret", (Arena,), {"step": lambda self, dt: None}))
    client = sim.join(game=Arena)
    sim.run(1)
    assert client.connected


def test_nobody_answers():
    sim = Simulation(Arena)
    cause, reason = refusal(sim, sim.join(Link(loss=1)))
    assert cause == "timeout"
    assert "no answer in 5 s" in reason


def test_a_dead_link_times_out_at_both_ends():
    link = Link()
    sim, client = joined(link=link)
    link.loss = 1
    sim.run(9)
    assert client.connected
    sim.run(15)
    assert (client.reconnecting, client.error) == (True, None)
    assert refusal(sim, client)[0] == "timeout"
    sim.run(1)
    assert sim.game.comings == ["join 1", "leave 1"]


@pytest.mark.parametrize("seed", range(10))
def test_a_message_and_the_reason_arrive_before_a_kick(seed):
    sim, client = joined(link=Link(rtt=0.15, jitter=0.05, loss=0.3), seed=seed)
    sim.game.hear(0, "goodbye" * 1000)
    sim.game.kick(sim.game.players[0], "too good")
    assert refusal(sim, client) == ("kicked", "kicked: too good")
    assert client.game.heard == [(0, "goodbye" * 1000)]


def test_a_kick_on_joining():
    class Closed(Arena):
        def on_join(self, player):
            self.hear(0, "sorry")
            self.kick(player, "private")

    sim = Simulation(Closed)
    client = sim.join(Link.named("bad"))
    assert refusal(sim, client) == ("kicked", "kicked: private")
    assert client.game.heard == [(0, "sorry")]


@pytest.mark.parametrize("seed", range(5))
def test_a_call_made_just_before_closing_is_run(seed):
    sim, client = joined(link="awful", seed=seed)
    client.game.say("bye")
    client.close()
    sim.run(5)
    assert (sim.game.heard, sim.game.comings) == ([(1, "bye")], ["join 1", "leave 1"])
    with pytest.raises(tw.Disconnected, match="closed"):
        client.game.say("more")


@pytest.mark.parametrize(("size", "cause"), [(10, "timeout"), (2**20, "backlog")])
def test_a_live_peer_that_never_acknowledges_is_dropped_and_forgotten(size, cause):
    sim, other = joined()
    link = Link()
    deaf = sim.join(link, game=variant(connection_timeout=60))
    sim.run(1)
    link.down.loss = 1
    connection = weakref.ref([*sim.server.room.connections.by_id.values()][1].connection)
    player, text = sim.game.players[1], random.Random(1).randbytes(size).hex()
    while player in sim.game.players:
        sim.game.hear.to(player)(0, text)
        sim.run(0.05)
    link.down.loss = 0
    assert refusal(sim, deaf)[0] == cause
    sim.run(2)
    gc.collect()
    assert connection() is None
    assert other.connected


def test_play_goes_on_when_the_address_changes():
    link = Link(rtt=0.1)
    sim, client = joined(link=link, play=weave)
    for _ in range(5):
        link.rebind()
        sim.run(1)
    sim.game.round = 2
    sim.run(0.5)
    assert (client.game.round, client.stats.corrections) == (2, 0)


def test_a_packet_replayed_from_elsewhere_does_not_move_the_connection():
    sim, client = joined()
    tap = Tap(sim, client)
    sim.run(0.5)
    tap.holds_back = True
    sim.run(0.1)
    tap.holds_back, held_back = False, tap.sent[-1]
    sim.run(0.1)
    for datagram in [*tap.sent[:20], held_back, random.Random(1).randbytes(60)]:
        sim.server.handle_datagrams([(datagram, ("192.0.2.9", 9))], sim.now)
    assert [peer.address for peer in sim.server.room.connections.by_id.values()] == [tap.address]


@pytest.mark.parametrize("crashed", [True, False])
def test_the_same_player_connecting_again_takes_over(crashed):
    class Single(Arena):
        max_players = 1

    sim, identity = Simulation(Single), tw.Identity()
    old = sim.join(identity=identity)
    sim.run(1)
    if crashed:
        sim.freeze(old)
    new = sim.join(Link(rtt=0.1), lambda client: Controls(dx=1), identity=identity)
    sim.run(1)
    assert own(new).id == own(old).id
    assert sim.game.world.all(Ship)[0].x > 2
    sim.run(15)
    assert (sim.game.comings, new.connected) == (["join 1"], True)
    assert crashed or old.error.cause == "replaced"


@pytest.mark.parametrize(
    ("link", "size", "seconds"),
    [
        (Link(rtt=0.15, jitter=0.02, loss=0.05), 2**24, 20),
        (Link(rtt=0.06, rate=4e6, queue=2), 3 * 10**6, 12),
        (Link(rtt=0.06, rate=256e3, queue=2), 200_000, 14),
    ],
)
def test_a_large_message_does_not_stall_play(link, size, seconds):
    sim, client = joined(link=link, play=weave)
    rock = sim.game.world.spawn(Rock(speed=1))
    sim.run(1)
    text = base64.b85encode(random.Random(1).randbytes(size))[:size].decode()
    sim.game.hear(0, text)
    began, worst = sim.now, 0
    while not client.game.heard:
        sim.run(0.1)
        worst = max(worst, rock.x - client.view.get(rock.id).x)
    assert sim.now - began < seconds
    assert worst < 0.3
    assert client.game.heard == [(0, text)]


class Faulty(Ship):
    def control(self, controls, dt):
        super().control(controls, dt)
        if self.name:
            raise KeyError(self.name)


class Fragile(Arena):
    entities = (Faulty,)

    def on_join(self, player):
        self.world.spawn(Faulty(), owner=player)


def test_the_simulator_raises_what_game_code_raises():
    sim, _ = joined(Fragile)
    sim.game.world.all(Faulty)[0].name = "boom"
    with pytest.raises(KeyError, match="boom"):
        sim.run(1)


def test_an_exception_on_every_tick_is_logged_sparingly_and_spares_the_others(caplog):
    sim, first = joined(Fragile, raise_errors=False)
    second = sim.join(play=lambda client: Controls(dx=1))
    sim.game.world.all(Faulty)[0].name = "boom"
    sim.run(6)
    assert first.connected
    assert own(second, Faulty).x > 25
    assert "raise KeyError(self.name)" in caplog.text
    assert "more times" in caplog.text
    assert len(caplog.records) == 4  # twice each, by the server and by the owner
