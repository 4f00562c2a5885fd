import logging
import math
import struct
from typing import Annotated

import cheats
import pytest
from support import joined, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


class Crate(tw.Entity):
    health: int = 3

    @tw.rpc("server")
    def kick(self):
        self.health -= 1

    @tw.rpc("owner")
    def creak(self):
        self.game.log.append(("creak", self.id))

    @tw.rpc("all")
    def burst(self):
        self.game.log.append(("burst", self.id, self.health))


class Depot(tw.Game):
    send_rate = 20
    entities = (Crate,)
    stock: int

    def __post_init__(self):
        self.log = []

    @tw.rpc("server")
    def order(self, amount: Annotated[float, tw.field(min=0, max=9)], *, tags: list[str] = ()):
        self.log.append((self.caller.id, amount, tags))

    @tw.rpc("server")
    def divide(self, by: int):
        self.log.append(12 // by)

    @tw.rpc("server")
    def inspect(self, crate: Crate, other: Crate | None):
        self.log.append((crate, other))

    @tw.rpc("server")
    def upload(self, data: bytes):
        self.log.append(len(data))

    @tw.rpc("all")
    def point(self, crate: Crate):
        self.log.append(("point", crate.id, self.world.get(crate.id) is crate))

    @tw.rpc("all")
    def tell(self, text: str):
        self.log.append((text, self.stock))

    @tw.rpc("all", reliable=False)
    def mutter(self, data: bytes):
        self.log.append(data)


def test_each_destination():
    sim, first = joined(Depot, "bad")
    second = sim.join(Link.named("bad"))
    sim.run(2)
    crate = sim.game.world.spawn(Crate(), owner=sim.game.players[1])
    crate.creak()
    sim.game.tell("all")
    sim.game.tell.to(sim.game.players[0])(text="you")
    second.game.order(2.5, tags=["a"])
    sim.run(2)
    assert sim.game.log == [(second.player.id, 2.5, ["a"])]
    assert first.game.log == [("all", 0), ("you", 0)]
    assert second.game.log == [("creak", crate.id), ("all", 0)]


def test_a_call_made_before_connecting_waits():
    sim = Simulation(Depot)
    client = sim.join(Link.named("bad"))
    client.game.order(1)
    sim.run(3)
    assert sim.game.log == [(client.player.id, 1, [])]


def test_a_handler_sees_the_changes_made_before_the_call():
    sim, client = joined(Depot, "bad")
    for stock in range(1, 50):
        sim.game.stock = stock
        sim.game.tell(str(stock))
        sim.run(0.2)
    sim.run(1)
    assert len(client.game.log) == 49
    assert all(seen >= int(text) for text, seen in client.game.log)


def test_calls_from_the_wrong_side_raise():
    sim, client = joined(Depot)
    sim.game.world.spawn(Crate())
    sim.run(1)
    for call, words in [
        (lambda: sim.game.order(1), "only a client"),
        (lambda: client.game.tell("x"), "only the server"),
        (lambda: client.view.all(Crate)[0].kick(), "only its owner"),
        (lambda: Crate().burst(), "running"),
        (lambda: sim.game.caller, "only while"),
    ]:
        with pytest.raises(tw.UsageError, match=words):
            call()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((math.nan,), ValueError),
        ((math.inf,), ValueError),
        ((10,), ValueError),
        (("1",), TypeError),
        ((), TypeError),
    ],
)
def test_bad_arguments_raise_at_the_call(arguments, error):
    _, client = joined(Depot)
    with pytest.raises(error, match=r"Depot\.order"):
        client.game.order(*arguments)


def test_the_server_checks_what_a_changed_client_sends(caplog):
    sim, client = joined(Depot)
    crate = sim.game.world.spawn(Crate())
    for name, target, arguments in [
        ("order", 0, struct.pack("<d", math.nan) + b"\0"),
        ("order", 0, struct.pack("<d", 1e9) + b"\0"),
        ("order", 0, b""),
        ("tell", 0, b"\0"),
        ("kick", 0, b""),
        ("kick", crate.id, b""),
    ]:
        cheats.call(client, name, target, arguments)
    client.game.order(1)
    sim.run(1)
    assert (sim.game.log, crate.health) == ([(client.player.id, 1, [])], 3)
    assert "Depot.order(amount) is out of range" in caplog.text


def test_a_delayed_call_does_not_reach_a_newer_entity():
    sim, client = joined(Depot, Link(rtt=0.4))
    world, (player,) = sim.game.world, sim.game.players
    old, stays = (world.spawn(Crate(), owner=player) for _ in range(2))
    sim.run(1)
    seen_old, seen_stays = client.view.all(Crate)
    seen_old.kick()
    client.game.inspect(seen_old, None)
    client.game.inspect(seen_stays, seen_old)
    world.despawn(old)
    new = world.spawn(Crate(), owner=player)
    sim.run(2)
    assert (new.health, old.health, sim.game.log) == (3, 3, [(stays, None)])


def test_a_call_that_overtakes_a_spawn_runs_once_after_it():
    link = Link(rtt=0.1)
    sim, client = joined(Depot, link)
    link.down.mtu = 400
    crates = [sim.game.world.spawn(Crate(health=n * 7919**3)) for n in range(2000)]
    sim.game.point(crates[500])
    sim.run(1)
    assert client.game.log == []
    link.down.mtu = 1500
    sim.run(2)
    assert client.game.log == [("point", crates[500].id, True)]


@pytest.mark.parametrize("lifetime", [0, 0.05, 1])
@pytest.mark.parametrize("seed", range(3))
def test_an_entitys_last_call_runs_with_its_last_values(lifetime, seed):
    sim, client = joined(Depot, "awful", seed=seed)
    expected = []
    for _ in range(10):
        crate = sim.game.world.spawn(Crate())
        sim.run(lifetime)
        crate.health = 0
        crate.burst()
        sim.game.world.despawn(crate)
        expected.append(("burst", crate.id, 0))
        sim.run(0.1)
    sim.run(4)
    assert client.game.log == expected
    assert client.view.all(Crate) == []


def test_one_failing_call_is_logged_once_and_the_rest_run(caplog):
    sim, client = joined(Depot, raise_errors=False)
    for by in (1, 0, 2):
        client.game.divide(by)
    sim.run(1)
    (record,) = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert record.getMessage() == "Depot.divide raised ZeroDivisionError"
    assert "12 // by" in caplog.text
    assert (sim.game.log, client.connected) == ([12, 6], True)


def test_unreliable_calls_are_lost_but_never_doubled():
    sim, client = joined(Depot, Link(rtt=0.1, jitter=0.04, loss=0.3, duplicate=0.5))
    for n in range(200):
        sim.game.mutter(bytes([n]))
        sim.run(0.05)
    sim.run(1)
    assert 100 < len(client.game.log) == len(set(client.game.log)) < 180


def test_size_limits_are_kept_at_the_call():
    sim, client = joined(Depot)
    sim.game.mutter(bytes(1074))
    with pytest.raises(ValueError, match=r"Depot\.mutter.*1,100 if unreliable"):
        sim.game.mutter(bytes(1075))
    client.game.upload(bytes(2**24))
    with pytest.raises(ValueError, match=r"Depot\.upload\(data\).*16 MiB"):
        client.game.upload(bytes(2**24 + 1))
    client.game.upload(b"x")
    run_until(sim, lambda: len(sim.game.log) == 2)
    assert (sim.game.log, client.game.log) == ([2**24, 1], [bytes(1074)])


class Shop(tw.Game):
    send_rate = 10
    entities = (Crate,)
    coins: int = 5
    level: list[int]

    def __post_init__(self):
        self.log = []

    @tw.rpc("server")
    def buy(self, price: int) -> Crate:
        if price > self.coins:
            raise tw.Refused(f"{price - self.coins} short")
        self.coins -= 10 // (10 // price)
        return self.world.spawn(Crate(), owner=self.caller)

    @tw.rpc("all")
    def begin(self, number: int, crate: Crate):
        self.log.append((number, self.level[-1], crate.health))


def test_a_request_is_pending_and_then_confirmed_with_its_result_in_view():
    sim, client = joined(Shop, "bad")
    request = client.game.buy(2)
    while request.status == "pending":
        assert request.result is None
        sim.run(1 / 60)
    assert (request.status, client.game.coins) == ("confirmed", 3)
    assert client.view.all(Crate) == [request.result]


def test_a_request_is_refused_with_the_reason():
    link = Link(rtt=0.1)
    sim, client = joined(Shop, link, raise_errors=False)
    crate = sim.game.world.spawn(Crate(), owner=sim.game.players[0])
    sim.run(1)
    requests = [client.game.buy(9), client.game.buy(0), client.view.get(crate.id).kick()]
    crate.owner = None
    sim.run(1)
    link.loss = 1
    requests.append(client.game.buy(1))
    sim.run(26)
    assert {request.status for request in requests} == {"refused"}
    assert [request.reason for request in requests] == [
        "4 short",
        "the server's handler failed",
        "the entity is not yours",
        "the connection ended before the answer came",
    ]


def test_a_handler_sees_long_values_and_changes_whose_packets_were_lost():
    sim, client = joined(Shop, Link(rtt=0.1, jitter=0.02, loss=0.2))
    crates = [sim.game.world.spawn(Crate()) for _ in range(400)]
    for number in range(1, 40):
        for crate in crates:
            crate.health = number * 10**9 + sim.game.random.randrange(10**9)
        sim.game.level = [number] * (300 if number % 2 else 1)
        sim.game.begin(number, crates[number * 10])
        sim.run(0.3)
    sim.run(3)
    assert len(client.game.log) == 39
    assert all(level >= n and health >= n * 10**9 for n, level, health in client.game.log)
