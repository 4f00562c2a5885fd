"""Real TCP on loopback."""

import contextlib
import os
import random
import socket
import sys
import threading

import pytest
from arena import Arena, Controls, Rock, Ship
from internals import transport_of
from proxy import Proxy
from support import failure, own, play_until

import tickwire as tw
from tickwire.net import fallback, layered_socket, tcp_acceptor
from tickwire.testing import Link
from tickwire.transport.stream_framing import framed


class Hasty(Arena):
    connection_timeout = 2
    grace_period = 0


@pytest.fixture
def server():
    with tw.Server(Arena, 0).start() as server:
        yield server


def ask(server, question):
    return server.call(question).result()


def streams(server):
    return ask(server, lambda game: list(server._io.acceptor._by_serial.values()))


def is_closed(sock):
    sock.setblocking(False)
    try:
        return not sock.recv(1 << 16)
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def test_one_server_takes_every_transport_into_one_match(certificate):
    options, trust = certificate
    with tw.Server(Arena, 0, web=tw.Web(**options), password="open").start() as server:
        schemes = ["udp", "tcp", "ws", "wss"]
        clients = [
            tw.connect(Arena, f"{scheme}://localhost:{server.port}", password="open", tls=trust)
            for scheme in schemes
        ]
        play_until(lambda: all(client.connected for client in clients), *clients)
        for scheme, client in zip(schemes, clients, strict=True):
            client.game.say(scheme)

        def done(client):
            moved = [ship.x > 1 for ship in client.view.all(Ship)] == [True] * 4
            return moved and sorted(text for _, text in client.game.heard) == sorted(schemes)

        play_until(lambda: all(map(done, clients)), *clients, controls=Controls(dx=1))
        assert [client.transport for client in clients] == ["udp", "tcp", "websocket", "websocket"]
        for visitor in streams(server):
            assert visitor.wire.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        for client in clients:
            client.close()
        play_until(lambda: not (ask(server, lambda game: game.players) or streams(server)))


def test_an_invite_pins_the_key_over_tcp_too(server):
    with tw.connect(Arena, server.invite.replace("tickwire:", "tcp:")) as client:
        play_until(lambda: client.connected, client)
    assert failure(tw.connect(Arena, f"tcp://127.0.0.1:{server.port}/{'b' * 51}a")).cause == "key"


@pytest.mark.parametrize("invite", [False, True])
def test_a_bare_address_falls_back_to_tcp_when_udp_gets_no_answer(server, invite):
    with Proxy(server.port) as proxy:
        address = server.invite if invite else f"127.0.0.1:{server.port}"
        address = address.replace(f":{server.port}", f":{proxy.port}")
        with tw.connect(Arena, address, link=Link(rtt=0.02, loss=0.02)) as client:
            client.game.say("through the firewall")
            play_until(lambda: client.game.heard, client)
            assert client.transport == "tcp"
            assert b"firewall" not in proxy.carried


def test_udp_is_used_where_it_works_and_does_not_fall_back_when_named(server, monkeypatch):
    with tw.connect(Arena, server.invite) as client:
        play_until(lambda: client.connected, client)
        assert client.transport == "udp"
    monkeypatch.setattr(fallback, "HEAD_START", 0)
    monkeypatch.setattr("tickwire.transport.client_handshake.ANSWER_TIMEOUT", 0.3)
    with Proxy(server.port) as proxy:
        assert failure(tw.connect(Arena, f"udp://127.0.0.1:{proxy.port}")).cause == "timeout"
        assert not proxy.carried


@pytest.mark.parametrize("scheme", ["tcp", "ws"])
def test_a_connection_that_is_cut_resumes_with_nothing_lost(server, scheme):
    with (
        Proxy(server.port, rtt=0.04) as proxy,
        tw.connect(Arena, f"{scheme}://127.0.0.1:{proxy.port}") as client,
    ):
        play_until(lambda: client.connected, client)
        texts = [random.Random(n).randbytes(20_000).hex() for n in range(2)]
        for text in texts:
            client.game.say(text)
            client.update()
            proxy.cut()
            play_until(lambda text=text: (1, text) in client.game.heard, client)
        assert [text for _, text in client.game.heard] == texts
        assert ask(server, lambda game: game.comings) == ["join 1"]


@pytest.mark.parametrize("scheme", ["tcp", "ws"])
def test_a_client_that_stops_reading_or_vanishes_costs_little_and_is_timed_out(scheme):
    class Busy(Hasty):
        def on_start(self):
            self.rocks = [self.world.spawn(Rock()) for _ in range(300)]
            self.unsent = 0

        def step(self, dt):
            for rock in self.rocks:
                rock.x = self.random.uniform(0, 1e6)
            self.gossip(self.random.randbytes(1000))

        @tw.rpc("all", reliable=False)
        def gossip(self, data: bytes) -> None:
            pass

    with tw.Server(Busy, 0).start() as server:
        deaf, gone, other = (tw.connect(Busy, f"{scheme}://127.0.0.1:{server.port}") for _ in "abc")
        play_until(lambda: deaf.connected and gone.connected and other.connected, deaf, gone, other)
        port = transport_of(deaf)
        port.receive = list

        def frame():
            with contextlib.suppress(tw.Disconnected):
                deaf.update(Controls(dx=1))
            return len(other.game.players) == 1 and len(streams(server)) == 1

        port.close_stream = lambda: None
        play_until(frame, other, controls=Controls(dx=1))
        assert own(other).x > 5
        # Some 200 kB a second fell due, and this is all that was ever written.
        for client in (deaf, gone):
            waiting = transport_of(client)._stream._wire.socket
            with contextlib.suppress(ConnectionError):
                assert len(waiting.recv(1 << 22)) < 250_000
        other.close()


def test_a_stream_is_closed_if_too_much_waits_for_it(monkeypatch):
    monkeypatch.setattr(layered_socket, "MAX_UNSENT", 100_000)
    with tw.Server(Arena, 0) as server, socket.create_connection(("127.0.0.1", server.port)):
        play_until(lambda: server.update() and len(server._io.acceptor))
        (visitor,) = server._io.acceptor._by_serial.values()
        for _ in range(1000):
            server._io.acceptor.send([(bytes(1200), visitor.address)] * 50)
        assert len(visitor.wire.unsent) < 170_000
        assert not server._io.acceptor


def test_strangers_are_few_and_brief_and_keep_nobody_out(monkeypatch):
    monkeypatch.setattr(tcp_acceptor, "MAX_UNSEATED", 20)
    with tw.Server(Hasty, 0).start() as server, contextlib.ExitStack() as stack:

        def stranger(data=b""):
            sock = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            sock.sendall(data)
            return sock

        player = stack.enter_context(tw.connect(Hasty, f"tcp://127.0.0.1:{server.port}"))
        play_until(lambda: player.connected, player)
        idle = [stranger(start) for start in (b"", b"\0", b"GET / HT") * 20]
        newcomer = stack.enter_context(tw.connect(Hasty, f"ws://127.0.0.1:{server.port}"))
        play_until(lambda: newcomer.connected, player, newcomer)
        assert len(streams(server)) <= 22
        play_until(lambda: all(map(is_closed, idle)), player, newcomer)
        assert ask(server, lambda game: game.comings) == ["join 1", "join 2"]


@pytest.mark.parametrize(
    "junk",
    [
        b"\xff\xff",
        b"\0\0",
        b"\x16\3\1\0\0",
        b"SSH-2.0\r\n",
        framed([bytes(1000)] * 1100),
        b"GET /" + b"a" * 9000,
    ],
    ids=["long", "empty", "tls", "ssh", "endless", "long-line"],
)
def test_junk_gets_a_stream_closed(junk):
    patient = type("Patient", (Arena,), {"connection_timeout": 600})
    with (
        tw.Server(patient, 0).start() as server,
        socket.create_connection(("127.0.0.1", server.port)) as sock,
    ):
        with contextlib.suppress(ConnectionError):
            sock.sendall(junk)
        play_until(lambda: is_closed(sock))
        assert not streams(server)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
def test_a_server_that_runs_out_of_files_goes_on(caplog):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with tw.Server(Arena, 0) as server, socket.create_connection(("127.0.0.1", server.port)):
        os.close(lowest_free := os.dup(0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        try:
            server.update()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert "too many open files" in caplog.text
        with tw.connect(Arena, f"tcp://127.0.0.1:{server.start().port}") as client:
            play_until(lambda: client.connected, client)


def test_errors_name_their_cause(server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(OSError, match=f"TCP port {port}: it is already in use"):
            tw.Server(Arena, port)

        def greet():
            with other.accept()[0] as sock:
                sock.sendall(b"SSH-2.0-OpenSSH\r\n")
                sock.recv(1000)

        threading.Thread(target=greet, daemon=True).start()
        address = f"tcp://127.0.0.1:{port}"
        assert "not a Tickwire server" in failure(tw.connect(Arena, address)).reason
    assert f"{port} by TCP: connection refused" in failure(tw.connect(Arena, address)).reason
    with tw.connect(Arena, f"tcp://127.0.0.1:{server.port}") as client:
        play_until(lambda: client.connected, client)
        server.close("maintenance")
        assert failure(client).reason == "maintenance"
    tw.Server(Arena, server.port).close()


def test_a_press_outlives_a_cut_under_a_link(server):
    with Proxy(server.port) as proxy:
        client = tw.connect(Arena, f"tcp://127.0.0.1:{proxy.port}", link=Link(rtt=0.1))
        play_until(lambda: client.connected, client)
        client.update(Controls(fire=True))
        proxy.cut()
        play_until(lambda: ask(server, lambda game: game.world.all(Ship)[0].shots), client, limit=9)
        client.close()


def test_an_old_websockets_library_counts_as_none(monkeypatch, caplog):
    monkeypatch.setattr("websockets.version.tag", "15.0.1")
    with tw.Server(Arena, 0).start() as server:
        with socket.create_connection(("127.0.0.1", server.port)) as sock:
            sock.sendall(b"GET / HTTP/1.1\r\n\r\n")
            play_until(lambda: is_closed(sock))
        assert "websockets>=17" in caplog.text
        with pytest.raises(ImportError, match="web extra"):
            tw.connect(Arena, f"ws://127.0.0.1:{server.port}")
