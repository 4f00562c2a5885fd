"""Getting in: cookies, floods of handshakes, password guesses, addresses and bans."""

import itertools
import random
import sqlite3
import tracemalloc

import pytest
from arena import Arena
from support import joined, run_until, weave
from taps import Tap

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.transport import guess_limiter
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.noise import NoiseSuite

HOME = "198.51.100.7"


class Outside:
    """Sockets that are no client of the simulation's. It keeps what they are sent."""

    def __init__(self, sim):
        self.sim, self.replies = sim, []
        self.entropy = random.Random(1).randbytes
        sim.network.taps.append(self._see)
        self.template = ClientHandshake(
            self.entropy, NoiseSuite(bytes(32)), b"", None, None, 10
        ).poll_packets(0)[0]

    def _see(self, datagram, source, to):
        if to[1] >= 10_000:
            self.replies.append((datagram, to))

    def send(self, datagram, address):
        """Returns the answers."""
        self.replies.clear()
        self.sim.server.handle_datagrams([(datagram, address)], self.sim.now)
        self.sim.server_process.socket.send(self.sim.server.poll_datagrams())
        return [reply for reply, to in self.replies if to == address]

    def hello(self, key=None, cookie=bytes(16)):
        return self.template[:4] + (key or self.entropy(32)) + cookie + self.template[52:]

    def ask_for_a_key_exchange(self, address):
        key = self.entropy(32)
        for reply in self.send(self.hello(key), address)[:1]:
            self.send(self.hello(key, reply[-16:]), address)


def test_before_a_cookie_comes_back_nothing_is_kept_exchanged_or_amplified():
    sim = Simulation(Arena)
    outside, rng = Outside(sim), random.Random(1)
    cookie = outside.send(outside.hello(bytes(range(32))), (HOME, 10_000))[0][-16:]
    tracemalloc.start()
    for number in range(20_000):
        hello = outside.hello(bytes(range(32)), cookie)
        datagram = rng.choice([hello, hello[: rng.randrange(128)], hello[:3] + b"\7" + hello[4:]])
        replies = outside.send(datagram, (f"203.0.113.{number % 256}", 10_000 + number))
        assert sum(map(len, replies)) <= len(datagram)
        sim.network.now += 1e-4
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (sim.stats.handshakes, kept < 10_000) == (0, True)
    outside.send(outside.hello(bytes(range(32)), cookie), (HOME, 10_000))
    sim.run(21)
    outside.send(outside.hello(bytes(range(32)), cookie), (HOME, 10_000))
    assert sim.stats.handshakes == 1


def test_a_hundred_players_behind_one_address_join_at_once():
    sim = Simulation(Arena)
    clients = [sim.join(Link(rtt=0.05), fps=30, address=HOME) for _ in range(100)]
    run_until(sim, lambda: all(client.connected for client in clients), limit=1.5)
    assert {player.address for player in sim.game.players} == {HOME}


@pytest.mark.parametrize(
    "source",
    [
        lambda n: (HOME, 10_000 + n % 100),
        lambda n: ("203.0.113.9", 10_000 + n % 50_000),
        lambda n: (f"2001:db8::{n:x}", 10_000),
    ],
    ids=["the newcomer's own address", "one address with many ports", "a whole IPv6 network"],
)
def test_a_flood_of_handshakes_is_limited_and_crowds_nobody_out(source):
    sim, player = joined(play=weave)
    outside, numbers, newcomer = Outside(sim), itertools.count(), None
    while not (newcomer and newcomer.connected):
        for _ in range(50):
            outside.ask_for_a_key_exchange(source(next(numbers)))
        sim.run(1 / 60)
        newcomer = newcomer or (sim.now > 2 and sim.join(address=HOME))
        assert sim.now < 3
    assert 200 < sim.stats.handshakes < 200 * (sim.now - 1) + 20
    assert (player.connected, player.stats.corrections) == (True, 0)


@pytest.mark.parametrize("even_latency", [0, 1])
def test_junk_from_a_players_own_socket_does_not_count_against_them(even_latency):
    sim, client = joined(type("Even", (Arena,), {"even_latency": even_latency}), play=weave)
    sim.join(Link(rtt=0.8))
    sim.run(20)
    tap, rng, player = Tap(sim, client), random.Random(1), sim.game.players[0]
    missed = player.inputs.missed
    for _ in range(60):
        sim.run(1 / 60)
        for _ in range(500):
            forged = tap.sent[-1][:3] + rng.randbytes(40)
            for datagram in (forged, rng.choice(tap.sent), rng.randbytes(30)):
                tap.to_server(datagram)
    assert sim.stats.junk > 60_000
    assert (player.violations, player.inputs.missed, client.connected) == ({}, missed, True)


def test_a_client_cannot_aim_its_snapshots_at_a_victim():
    sim, client = joined(play=weave)
    outside, tap, victim = Outside(sim), Tap(sim, client), ("203.0.113.9", 10_000)
    sizes, answers, tap.holds_back = [], [], True
    for _ in range(120):
        sim.run(1 / 60)
        assert not outside.replies
        while tap.sent:
            sizes.append(len(datagram := tap.sent.pop(0)))
            answers.extend(outside.send(datagram, victim))
        outside.replies.clear()
    assert 0 < sum(map(len, answers)) <= sum(sizes)
    assert sim.game.players[0].address == tap.address[0]


def test_guesses_at_the_password_are_slowed_for_that_address_alone(monkeypatch):
    monkeypatch.setattr(guess_limiter, "_BURST", 5)
    sim = Simulation(Arena, password="sesame")
    guessers = [sim.join(password=str(n), address=HOME) for n in range(12)]
    sim.run(2.5)
    assert sum(guesser.error is not None for guesser in guessers) == 7
    other = sim.join(password="sesame")
    sim.run(0.3)
    assert other.connected


def test_one_address_cannot_take_every_seat_unless_it_is_this_machine():
    sim = Simulation(type("Few", (Arena,), {"max_players_per_address": 2}))
    addresses = [f"2001:db8::{n}" for n in (1, 2, 3)] + ["2001:db8:1::1"] + ["127.0.0.1"] * 3
    clients = [sim.join(address=address) for address in addresses]
    sim.run(1)
    assert [client.connected for client in clients] == [True, True, False] + [True] * 4
    assert clients[2].error.reason == "2 players from your address are here already"


def fate(sim, **options):
    client = sim.join(**options)
    run_until(sim, lambda: client.connected or client.error)
    return client.error.reason if client.error else "in"


@pytest.mark.parametrize("by_address", [True, False])
def test_a_ban_holds_for_its_key_and_its_address_until_it_runs_out(by_address):
    sim, identity = Simulation(Arena), tw.Identity()
    cheat, neighbour = sim.join(identity=identity, address=HOME), sim.join(address=HOME)
    sim.run(1)
    sim.game.ban(sim.game.players[0], "aim bot", seconds=90, address=by_address)
    sim.run(1)
    assert (cheat.error.cause, cheat.error.reason) == ("banned", "banned for 2 min: aim bot")
    assert neighbour.connected
    assert fate(sim, identity=identity) == "banned for 2 min: aim bot"
    assert fate(sim, address=f"::ffff:{HOME}").startswith("banned" if by_address else "in")
    assert fate(sim) == "in"
    sim.run(90)
    assert fate(sim, identity=identity, address=HOME) == "in"
    assert not list(sim.bans)


def test_a_ban_never_shuts_out_this_machine_and_can_be_lifted():
    sim, identity = Simulation(Arena), tw.Identity()
    assert fate(sim, identity=identity, address="127.0.0.1") == "in"
    sim.game.ban(sim.game.players[0])
    assert (fate(sim, identity=identity), fate(sim, address="127.0.0.1")) == ("banned", "in")
    (ban,) = sim.bans
    sim.bans.lift(ban.id)
    assert fate(sim, identity=identity) == "in"
    with pytest.raises(tw.UsageError, match="a bot cannot be banned"):
        sim.game.ban(sim.game.add_bot())


def test_servers_that_share_a_ban_file_lose_none_of_each_others(tmp_path):
    path = tmp_path / "new folder" / "bans?.db"
    first, second = tw.Bans(path), tw.Bans(path)
    first.add(key=b"k" * 32, reason="'); DROP TABLE bans; --")
    second.add(address=" [2001:DB8::5] ")
    assert [(ban.key, ban.address, ban.reason) for ban in tw.Bans(path)] == [
        (b"k" * 32, None, "'); DROP TABLE bans; --"),
        (None, "2001:db8::/64", ""),
    ]
    assert first.notice(b"", "2001:db8::6") == "banned"


def test_a_ban_file_that_is_locked_lets_nobody_in_and_one_that_is_replaced_is_heeded(tmp_path):
    sim, path = Simulation(Arena, raise_errors=False), tmp_path / "bans.db"
    sim.bans.notice = tw.Bans(path).notice
    path.unlink()
    tw.Bans(path).add(address=HOME)
    assert fate(sim, address=HOME) == "banned"
    (lock := sqlite3.connect(path)).execute("BEGIN EXCLUSIVE")
    assert "cannot read its bans" in fate(sim, address=HOME)
    lock.close()


@pytest.mark.parametrize(
    "options", [{"key": HOME}, {"key": b"x"}, {"address": HOME, "reason": 60}, {"address": "::1"}]
)
def test_a_ban_that_could_not_mean_what_was_meant_is_an_error(options):
    with pytest.raises((TypeError, ValueError), match=r"a key is|is a str|this machine"):
        tw.Bans().add(**options)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (None, "not a database"),
        ("PRAGMA application_id = 0", "another program's"),
        ("PRAGMA user_version = 2", "needs a newer Tickwire"),
    ],
)
def test_a_file_that_is_not_a_ban_file_is_left_alone(tmp_path, sql, words):
    path = tmp_path / "bans.db"
    tw.Bans(path)
    sqlite3.connect(path).execute(sql) if sql else path.write_text("my notes")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=words):
        tw.Bans(path)
    assert path.read_bytes() == before
