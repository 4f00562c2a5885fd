"""What happens at each limit on calls and values, to a local mistake and to a peer's."""

import random
from typing import Annotated

import cheats
import pytest
from arena import Arena, Rock
from internals import connection_of, handshake_of, link_of
from support import joined, run_until, weave

import tickwire as tw
from tickwire.codec.buffers import Writer
from tickwire.replication.backpressure import MemoryLimits
from tickwire.testing import Link, Simulation
from tickwire.transport.channels import Delivery


class Post(Arena):
    tags: list[str] = tw.field(max_length=2)
    stock: dict[int, int] = tw.field(max_length=1)
    motto: str = tw.field(max_length=3)

    def __post_init__(self):
        self.ran, self.violations, self.comings, self.heard = [], [], [], []

    def on_violation(self, player, violation):
        self.violations.append(violation)

    @tw.rpc("server")
    def count(self, number: int):
        self.ran.append(number)

    @tw.rpc("server", reliable=False)
    def point(self):
        self.ran.append("point")

    @tw.rpc("server", rate=1, burst=3)
    def shout(self, text: Annotated[str, tw.field(max_length=5)]):
        self.ran.append(text)

    @tw.rpc("server")
    def upload(self, rows: list[list[bool]], index: dict[int, bool], data: bytes):
        self.ran.append(sum(map(len, rows)) + len(index) + len(data))


def verdicts(sim):
    return {(violation.kind, violation.outcome) for violation in sim.game.violations}


def natural(*numbers):
    writer = Writer()
    for number in numbers:
        writer.natural(number)
    return writer.finish()


def test_calls_within_the_rate_or_its_burst_are_no_violation():
    sim, client = joined(Post, "awful")
    for number in range(2000):
        client.game.count(number)
    for number in range(2000, 3200):
        client.game.count(number)
        sim.run(1 / 240)
    sim.run(8)
    assert (sim.game.ran, sim.game.violations) == (list(range(3200)), [])


def test_reliable_calls_past_the_rate_wait_and_others_play_on():
    sim, client = joined(Post)
    other = sim.join()
    requests = [client.game.count(number) for number in range(4000)]
    sim.run(2)
    assert 2400 < len(sim.game.ran) <= 2400 + 2 * 240
    request = other.game.count(-1)
    sim.run(0.2)
    assert request.status == "confirmed"
    run_until(sim, lambda: requests[-1].status == "confirmed")
    assert [number for number in sim.game.ran if number >= 0] == list(range(4000))
    assert verdicts(sim) == {("rate", "delayed")}


def test_unreliable_calls_past_the_rate_are_dropped_and_counted():
    sim, client = joined(Post)
    for _ in range(120):
        for _ in range(100):
            client.game.point()
        sim.run(1 / 60)
    sim.run(1)
    dropped = sum(violation.count for violation in sim.game.violations)
    assert len(sim.game.ran) == pytest.approx(2400 + 2 * 240, abs=20)
    assert dropped == 12_000 - len(sim.game.ran) == sim.stats.violations["rate"]
    assert (verdicts(sim), client.connected) == ({("rate", "refused")}, True)


def test_too_many_calls_raise_at_home_and_get_a_modified_client_kicked():
    sim, client = joined(Post)
    with pytest.raises(ConnectionError, match="16,384 calls are waiting"):
        for number in range(20_000):
            client.game.count(number)
    sim.run(3)
    assert client.connected
    for _ in range(20_000):
        cheats.call(client, "count", arguments=b"\0")
    run_until(sim, lambda: client.error)
    assert (client.error.cause, "calls are waiting" in client.error.reason) == ("backlog", True)
    assert ("limit", "kicked") in verdicts(sim)


def test_an_rpc_with_a_rate_of_its_own_refuses_the_excess_even_after_connecting_anew():
    sim, identity = Simulation(Post), tw.Identity()
    requests = []
    for _ in range(2):
        client = sim.join(identity=identity)
        requests += [client.game.shout("hey") for _ in range(2)]
        sim.run(0.4)
    assert [request.reason for request in requests] == ["", "", "", "over 1 calls a second"]
    sim.run(1)
    client.game.shout("ho")
    sim.run(0.2)
    assert (sim.game.ran, verdicts(sim)) == (["hey"] * 3 + ["ho"], {("rate", "refused")})


@pytest.mark.parametrize(
    "change",
    [
        lambda game: game.tags.append("c"),
        lambda game: game.tags.extend(iter("cd")),
        lambda game: game.tags.__imul__(2),
        lambda game: game.tags.__setitem__(slice(0, 1), ["x", "y"]),
        lambda game: game.stock.update({2: 2}),
        lambda game: setattr(game, "tags", ["a"] * 3),
        lambda game: setattr(game, "motto", "four"),
    ],
)
def test_a_field_cannot_be_made_longer_than_its_max_length(change):
    sim, client = joined(Post(tags=["a", "b"], stock={1: 1}, motto="été"))
    with pytest.raises(ValueError, match=r"Post\.\w+ is \d long; its max_length is"):
        change(sim.game)
    sim.game.stock[1] = 5
    sim.run(0.3)
    assert (client.game.tags, client.game.stock, client.game.motto) == (["a", "b"], {1: 5}, "été")


@pytest.mark.parametrize(
    ("call", "name", "forged", "words"),
    [
        (lambda game: game.shout("x" * 6), "shout", b"\6xxxxxx", "max_length"),
        (
            lambda game: game.upload([[False] * 100_000] * 3, {}, b""),
            "upload",
            natural(3) + (natural(100_000) + bytes(100_000)) * 3 + b"\0\0",
            "262,144",
        ),
        (
            lambda game: game.upload([], dict.fromkeys(range(20_000), True), b""),
            "upload",
            natural(0, 20_000) + bytes(40_001),
            "262,144",
        ),
    ],
    ids=["text", "lists", "dict"],
)
def test_an_argument_that_is_too_long_raises_at_home_and_is_refused_abroad(
    call, name, forged, words
):
    sim, client = joined(Post)
    with pytest.raises(ValueError, match=words):
        call(client.game)
    request = cheats.call(client, name, arguments=forged)
    client.game.count(1)
    sim.run(1)
    assert words in request.reason
    assert (sim.game.ran, verdicts(sim)) == ([1], {("value", "refused")})


def test_a_little_compressed_data_cannot_keep_the_server_busy():
    sim, client = joined(Post)
    for _ in range(16):
        cheats.call(client, "upload", arguments=natural(0, 0, 8 << 20) + bytes(8 << 20))
    sim.run(10)
    assert 64 << 20 <= sum(sim.game.ran) <= (64 + 10 + 8) << 20
    assert client.connected


def test_when_all_clients_calls_fill_the_server_the_worst_is_dropped():
    sim, honest = joined(Post, play=weave)
    hogs = [sim.join() for _ in range(10)]
    sim.run(1)
    sim.server.room.use_limits(MemoryLimits(most_incoming=1_900_000))
    for hog in hogs:
        connection = connection_of(hog)
        stuck = connection.send(b"never sent", Delivery.ORDERED)
        stuck.channel.small.clear()
        connection.send(bytes(200_000), Delivery.ORDERED)
    run_until(sim, lambda: any(hog.error for hog in hogs), limit=60)
    sim.run(1)
    assert [hog.error.cause for hog in hogs if hog.error] == ["backlog"]
    assert honest.connected


def test_a_message_of_countless_empty_chunks_is_refused_at_once():
    sim, client = joined(Post)
    start_of_a_call = b"\0\2\0\0"
    connection_of(client).send(b"\6" + start_of_a_call + bytes(100_000), Delivery.ORDERED)
    run_until(sim, lambda: client.error)
    assert "too many chunks" in client.error.reason


@pytest.mark.parametrize("how", ["closes", "breaks the protocol"])
def test_a_queue_of_calls_does_not_keep_the_seat_of_one_who_has_gone(how):
    sim, client = joined(Post)
    if how == "closes":
        for number in range(10_000):
            client.game.count(number)
        client.close()
    else:
        for _ in range(300):
            connection_of(client).send_state(b"\0", 0)
            client.game.point()
    run_until(sim, lambda: not sim.game.players, limit=7 if how == "closes" else 0.1)
    assert (len(sim.game.ran) > 2400) if how == "closes" else len(sim.game.ran) < 300


def test_calls_before_connecting_raise_when_too_much_is_waiting():
    sim, data = Simulation(Post), random.Random(1).randbytes(15 << 20)
    client = sim.join()
    with pytest.raises(ConnectionError, match="over 64 MiB of calls"):
        for _ in range(5):
            client.game.upload([], {}, data)
    sim.run(0.5)
    assert client.connected


def test_a_kick_does_not_wait_for_ever_on_a_slow_link():
    sim, client = joined(Post, Link(rtt=0.05, rate=100e3))
    rock = sim.game.world.spawn(Rock(speed=1))
    sim.run(1)
    sim.game.hear(0, random.Random(1).randbytes(2 << 20).hex())
    sim.game.kick(sim.game.players[0])
    x = rock.x
    run_until(sim, lambda: client.error, limit=12)
    assert (client.error.cause, client.view.get(rock.id).x < x + 0.1) == ("kicked", True)


def test_calls_made_in_an_outage_are_not_held_against_a_rate():
    link = Link(rtt=0.1)
    sim, client = joined(Post, link)
    link.loss = 1
    for _ in range(20):
        client.game.shout("hey")
        sim.run(1.1)
    link.loss = 0
    sim.run(3)
    assert (sim.game.ran, sim.game.violations) == (["hey"] * 20, [])


def test_a_client_that_is_being_refused_is_stored_nothing():
    sim = Simulation(Post, password="sesame")
    client, server = sim.join(), sim.server_process.socket.address
    sim.network.taps.append(
        lambda _, source, to: source == server and handshake_of(client).connection
    )
    run_until(sim, lambda: handshake_of(client).connection)
    sim.run(0.1)
    (peer,) = sim.server._unseated.by_id.values()
    connection = link_of(client).connection.established = handshake_of(client).connection
    connection.send(bytes(50_000), Delivery.ORDERED)
    sim.run(0.2)
    assert (peer.connection.bytes_received > 2000, peer.connection.held) == (True, 0)


def test_a_flood_of_authentic_packets_is_cut_off():
    sim, client = joined(Post)
    for _ in range(140_000):
        connection_of(client).send_state(b"\0\0", 0)
    sim.run(0.1)
    assert sim.game.violations[0].detail == "too many packets"
    sim.run(1)
    assert client.connected


def test_a_padded_game_sends_packets_of_one_size_both_ways():
    link = Link.named("bad")
    sim, client = joined(type("Padded", (Arena,), {"pad_to": 256}), link, weave)
    before = sim.stats
    sim.game.world.spawn(Rock(speed=1))
    client.game.say("hello")
    sim.run(3)
    after = sim.stats
    assert after.bytes_in - before.bytes_in == 284 * (after.datagrams_in - before.datagrams_in)
    assert after.bytes_out - before.bytes_out == 284 * (after.datagrams_out - before.datagrams_out)
    assert (client.game.heard, client.stats.corrections) == ([(1, "hello")], 0)


LIMITED = tw.field(max_length=5)


def misplaced(self, text: str = LIMITED):
    pass


def nested(depth):
    return list[nested(depth - 1)] if depth else int


@pytest.mark.parametrize(
    ("namespace", "words"),
    [
        ({"__annotations__": {"deep": nested(17)}}, "nest at most 16 deep"),
        ({"__annotations__": {"n": int}, "n": tw.field(max_length=1)}, "is for a str"),
        ({"__annotations__": {"s": str}, "s": tw.field(max_length=-1)}, "0 or more"),
        ({"tell": tw.rpc("all", rate=1)(lambda self: None)}, "only a server RPC"),
        ({"tell": tw.rpc("server", rate=0)(lambda self: None)}, "positive"),
        ({"tell": tw.rpc("server")(misplaced)}, "as Annotated"),
        ({"pad_to": True}, "pad_to must be"),
        ({"on_violation": lambda self, violation: None}, "player, violation"),
    ],
)
def test_a_limit_that_is_declared_wrongly_fails_at_import(namespace, words):
    with pytest.raises(tw.DeclarationError, match=words):
        type("Game", (Arena,), namespace)
