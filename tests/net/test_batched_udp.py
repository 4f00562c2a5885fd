"""Linux's batched sockets, against real ones and beside the portable kind."""

import contextlib
import math
import socket
import time

import pytest
from arena import Arena, Controls
from support import play_until

import tickwire as tw
from tickwire.net import listen_sockets, udp
from tickwire.net.listening import UDP, listen

pytestmark = pytest.mark.skipif(not listen_sockets.HAS_BATCHED_UDP, reason="only Linux has them")


@pytest.fixture(params=["batched", "portable"])
def kind(request, monkeypatch):
    monkeypatch.setattr(listen_sockets, "HAS_BATCHED_UDP", request.param == "batched")


@contextlib.contextmanager
def listener_and_callers():
    """There is a caller for each version of IP that the machine has."""
    [sockets] = listen(0, False, UDP)
    listener = listen_sockets.open_listen_socket(sockets)
    with contextlib.closing(listener), contextlib.ExitStack() as stack:
        callers = [stack.enter_context(udp.open_socket(each.family)) for each in sockets]
        for caller, ours in zip(callers, sockets, strict=True):
            caller.connect(ours.getsockname())
        yield listener, callers


def test_datagrams_of_every_size_go_both_ways_in_order(kind):
    sent = [bytes([size % 251]) * size for size in (0, 1, 1200, *range(2, 150))]
    with listener_and_callers() as (listener, callers):
        for caller in callers:
            for datagram in sent:
                caller.send(datagram)
        first, rest = listener.receive(70), listener.receive(1000)
        assert len(first) == 70 * len(callers)
        listener.send(first + rest)
        for caller in callers:
            address = caller.getsockname()
            assert [data for data, source in first + rest if source == address] == sent
            assert [data for data, _ in udp.receive(caller, 1000)] == sent


def test_a_datagram_that_is_too_long_is_cut_to_a_length_that_no_packet_has(kind):
    with listener_and_callers() as (listener, callers):
        callers[0].send(b"x" * 5000)
        callers[0].send(b"after")
        assert [data for data, _ in listener.receive(9)] == [b"x" * udp.MOST_BYTES, b"after"]


def test_a_datagram_that_cannot_be_sent_holds_up_no_other(kind):
    with listener_and_callers() as (listener, callers):
        good = callers[0].getsockname()
        port_zero, by_name = ("127.0.0.1", 0), ("localhost", good[1])
        listener.send([(b"0", port_zero), (b"1", good), (b"2", port_zero), (b"3", by_name)] * 40)
        assert sorted(data for data, _ in udp.receive(callers[0], 200)) == [b"1"] * 40 + [b"3"] * 40


def test_a_closed_socket_receives_nothing_and_raises_nothing(kind):
    with listener_and_callers() as (listener, callers):
        address = callers[0].getsockname()
    listener.send([(b"late", address)])
    assert listener.receive(3) == []


def test_datagrams_are_grouped_by_when_they_arrived_and_not_by_when_they_are_read():
    with listener_and_callers() as (listener, callers):
        assert listener.time_arrivals()
        time.sleep(0.05)  # Linux turns its timestamps on in the background.
        spans = []
        for datagram in (b"first", b"second"):
            before = time.time()
            callers[0].send(datagram)
            spans.append((before - 1e-3, time.time() + 1e-3))
            time.sleep(0.03)
        batches = listener.receive_timed(9, 0.01)
    assert [[data for data, _ in batch] for batch, _ in batches] == [[b"first"], [b"second"]]
    assert all(low <= at <= high for (low, high), (_, at) in zip(spans, batches, strict=True))


def test_a_busy_server_plays_with_either_kind_and_with_a_stream_among_its_clients(kind):
    class Busy(Arena):
        max_players = 12

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(tw.Server(Busy, 0).start())
        addresses = [f"udp://127.0.0.1:{server.port}"] * 10 + [f"tcp://127.0.0.1:{server.port}"]
        clients = []

        def all_are_heard():
            used = server.call(lambda game: [each.inputs.used for each in game.players]).result()
            return len(used) == len(clients) and min(used) > 5

        for some in (addresses[:-1], addresses[-1:]):
            clients.extend(stack.enter_context(tw.connect(Busy, address)) for address in some)
            play_until(all_are_heard, *clients, controls=Controls(dx=1))
        assert all(0 < client.stats.rtt < math.inf for client in clients)


@pytest.mark.processes
def test_a_busy_server_reads_on_when_a_flood_has_come_while_it_slept(kind):
    class Busy(Arena):
        max_players, tick_rate = 10, 20

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(tw.Server(Busy, 0))
        address = f"udp://127.0.0.1:{server.port}"
        clients = [stack.enter_context(tw.connect(Busy, address)) for _ in range(10)]
        play_until(lambda: server.update() is not None and len(server.game.players) == 10, *clients)
        attacker = stack.enter_context(udp.open_socket(socket.AF_INET))
        junk = server.stats.junk
        for _ in range(200):  # This is more than it reads ahead for ten clients.
            attacker.sendto(b"junk", ("127.0.0.1", server.port))
        server._nap(server._endpoint.wake_at)
        time.sleep(0.06)
        server.update()
        assert server.stats.junk > junk + 100
