"""A client is told within 2 s that its seat has gone, and nobody else can tell it so."""

import contextlib
import random

import pytest
from arena import Arena, Controls, Ship
from internals import connection_of
from migrating_game import MigratingGame
from room_game import RoomGame
from support import failure, play_until, run_until
from taps import Tap

import tickwire as tw
from tickwire.net.room_contexts import simulated_context
from tickwire.testing import Link, Simulation
from tickwire.testing.virtual_servers import SimulatedServer
from tickwire.transport.handshake import RESET

TRANSPORTS = ["udp", "tcp", "websocket"]


class Camp(Arena):
    tick_rate = 20


def playing(game=Camp, transport="udp"):
    sim, link = Simulation(game, seed=1), Link(rtt=0.1)
    client = sim.join(link, lambda _: Controls(dx=1), fps=30, transport=transport)
    sim.run(2)
    return sim, client, link


def sleep(sim, client, link, seconds, clock="jumps"):
    """The machine wakes on another network, and its old stream says nothing, not even an error."""
    machine = sim.machine_of(client)
    sim.freeze(client, seconds)
    sim.run(0.2)  # What comes meanwhile waits in its socket.
    link.loss = 1
    sim.run(seconds - 0.201)
    link.loss = 0
    link.rebind()
    machine.hears_resets = False
    if clock == "stops":
        machine.lose_time(seconds)


def other_server(sim, game=Camp, seed=2):
    """All of these have one key, which is not the simulation's."""
    return SimulatedServer(
        game(),
        simulated_context(lambda: sim.now, random.Random(seed).randbytes, tw.Bans()),
        bytes(32),
    )


@pytest.mark.parametrize("clock", ["jumps", "stops"])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_after_a_sleep_a_seat_that_is_kept_is_played_again(transport, clock):
    sim, client, link = playing(transport=transport)
    sleep(sim, client, link, 20, clock)
    (ship,) = sim.game.world.all(Ship)
    start = ship.x
    run_until(sim, lambda: ship.x > start and client.connected, limit=2)
    sim.run(8)
    assert client.connected and sim.game.comings == ["join 1"]


@pytest.mark.parametrize("clock", ["jumps", "stops"])
@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("why", ["timeout", "kicked", "banned"])
def test_after_a_sleep_the_client_hears_why_its_seat_has_gone(transport, clock, why):
    sim, client, link = playing(transport=transport)
    if why != "timeout":
        dismiss = sim.game.kick if why == "kicked" else sim.game.ban
        sim.network.schedule(sim.now + 12, 0, lambda: dismiss(sim.game.players[0], "é" * 400))
    sleep(sim, client, link, 40, clock)
    run_until(sim, lambda: client.error, limit=2)
    assert client.error.cause == why and connection_of(client).closed_by_peer


@pytest.mark.parametrize("clock", ["jumps", "stops"])
def test_a_client_that_slept_past_its_seat_gives_up_with_no_server_to_ask(clock):
    sim, client, link = playing()
    sleep(sim, client, link, 40, clock)
    link.loss = 1
    run_until(sim, lambda: client.error, limit=2)
    assert client.error.cause == "timeout"


def test_a_network_that_is_slow_to_wake_costs_no_seat():
    sim, client, link = playing()
    sleep(sim, client, link, 12)
    link.loss = 1
    sim.run(10)
    link.loss = 0
    sim.run(10)
    assert client.connected


def test_setting_the_calendar_forward_costs_no_seat():
    sim, client, _ = playing()
    sim.machine_of(client).clock_offset = 3600
    sim.run(5)
    assert client.connected


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("down_for", [0, 12])
def test_a_restarted_server_with_a_new_key_is_noticed(transport, down_for):
    sim, client, link = playing(transport=transport)
    link.loss = transport == "udp"
    sim.stall(down_for)
    sim.run(down_for)
    link.loss, sim.server_process.endpoint = 0, other_server(sim)
    link.rebinds += transport != "udp"
    run_until(sim, lambda: client.error, limit=2)
    assert client.error.cause == "timeout" and "restarted" in client.error.reason


def test_another_server_with_the_same_key_cannot_end_a_connection_that_is_heard():
    sim = Simulation(Camp, seed=1)
    sim.server_process.endpoint, twin = other_server(sim, seed=1), other_server(sim)
    client = sim.join(Link.named("bad"))
    run_until(sim, lambda: client.connected)
    forged = []

    def copy_to_the_twin(datagram, source, to):
        if source[0] == sim.machine_of(client).host:
            twin.handle_datagrams([(datagram, ("10.9.9.9", len(forged)))], sim.now)
            for reply, _ in twin.poll_datagrams():
                forged.append(reply)
                sim.network.inject(reply, to, source)

    sim.network.taps.append(copy_to_the_twin)
    sim.run(10)
    assert len(forged) > 200 and client.connected


def test_resets_that_repeat_no_fresh_packet_do_nothing_even_in_an_outage():
    sim, client, link = playing()
    tap = Tap(sim, client)
    link.loss = 1
    sim.run(0.5)
    replayed = [RESET + each[-16:] for each in tap.sent]
    for _ in range(50):
        for each in (*replayed, RESET, RESET + random.randbytes(16)):
            tap.to_client(each)
        sim.run(0.1)
    link.loss = 0
    sim.run(2)
    assert client.connected


def test_answers_are_shorter_and_few_and_start_no_loop():
    sim, client, _ = playing()
    server, id = sim.server, connection_of(client).id
    sim.freeze(client)
    sim.game.kick(sim.game.players[0], "x" * 600)
    sim.run(15)

    def answers(datagrams):
        server.handle_datagrams(datagrams, sim.now)
        return [reply for reply, _ in server.poll_datagrams()]

    lengths = set()
    for size in range(1, 1300, 5):
        datagram, hops = id.to_bytes(3).ljust(size, b"\0"), 0
        while replies := answers([(datagram, ("10.9.9.9", 10 * size + hops))]):
            assert len(replies) == 1 and len(replies[0]) < len(datagram)
            datagram, hops = replies[0], hops + 1
            lengths.add(len(datagram))
        assert hops <= 2
    assert len(lengths) == 2
    sim.run(1)
    assert len(answers([(b"\xff" * 99, ("10.9.9.9", 1))] * 5000)) == 1
    assert len(answers([(b"\xff" * 99, ("10.9.9.9", port)) for port in range(5000)])) < 500


def hosted(guests):
    sim, links = Simulation(MigratingGame, seed=1), [Link(rtt=0.1) for _ in range(guests)]
    host = sim.join(host=True, fps=30)
    sim.run(0.5)
    clients = [sim.join(link, fps=30) for link in links]
    sim.run(3)
    return sim, host, clients, links


def test_a_guest_who_slept_past_their_seat_is_told_and_holds_no_election():
    sim, _, (sleeper, other), (link, _) = hosted(2)
    sleep(sim, sleeper, link, 27)
    run_until(sim, lambda: sleeper.error, limit=2)
    assert (sleeper.error.cause, sleeper.server, other.host.id) == ("timeout", None, 1)


@pytest.mark.parametrize("guests", [1, 3])
def test_guests_follow_a_new_host_when_the_old_one_restarts(guests):
    sim, host, clients, _ = hosted(guests)
    sim.freeze(host, 100)
    sim.server_process.endpoint = other_server(sim, MigratingGame)
    run_until(sim, lambda: all(c.connected and c.host.id != 1 for c in clients), limit=4)
    assert len({client.host.id for client in clients}) == 1


class Inn(RoomGame):
    grace_period = 60


@pytest.mark.parametrize("scheme", ["udp", "tcp", "ws"])
def test_a_real_server_that_is_replaced(scheme):
    old = tw.Server(Inn, 0)
    with tw.connect(Inn, f"{scheme}://127.0.0.1:{old.port}") as client:
        play_until(lambda: client.stats.frames > 5, client, Updated(old))
        old._resources.close()  # This is all that a crash does.
        with tw.RoomServer(Inn, old.port).start():
            assert "restarted" in failure(client).reason


class Updated:
    """Lets `play_until` run a server."""

    def __init__(self, server):
        self.update = lambda controls: server.update()


class Deaf:
    """A `link` whose port can be made to lose all that arrives."""

    is_deaf = False

    def wrap(self, port):
        receive = port.receive
        port.receive = lambda: [each for each in receive() if not self.is_deaf]
        return port


@pytest.mark.parametrize("workers", [0, 1])
def test_a_room_that_has_closed_still_says_why_it_put_a_player_out(workers):
    link = Deaf()
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(tw.RoomServer(RoomGame, 0, workers=workers).start())
        play_until(lambda: not workers or server._processes[0].load < 0.5)
        client = stack.enter_context(tw.connect(RoomGame, server.invite, link=link))
        play_until(lambda: client.connected, client)
        link.is_deaf = True
        client.game.do("ban")
        play_until(lambda: list(server.bans), client)
        play_until(lambda: not server.occupancy().result().players)
        link.is_deaf = False
        assert failure(client).reason == "banned: told to"
