"""Real UDP on loopback."""

import asyncio
import errno
import itertools
import os
import socket
import subprocess
import sys
import threading

import pytest
from arena import Arena, Controls, Ship
from migrating_game import MigratingGame
from paths import HELPERS
from support import failure, own, play_until

import tickwire as tw
from tickwire import aio
from tickwire.net import clock, listen_sockets, listening
from tickwire.net.address import Address
from tickwire.testing import Link

KEY = bytes(range(32))
INVITE = str(Address("example.org", 4000, KEY))


@pytest.fixture
def server():
    with tw.Server(Arena, 0).start() as server:
        yield server


def has_ipv6():
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sock:
            sock.bind(("::1", 0))
    except OSError:
        return False
    return True


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_two_clients_see_each_other_move_and_talk(server, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("needs IPv6 on loopback")
    with (
        tw.connect(Arena, f"{host}:{server.port}", link=Link.named("bad")) as first,
        tw.connect(Arena, server.invite) as second,
    ):
        play_until(lambda: first.connected and second.connected, first, second)
        first.game.say("hello")

        def done():
            ships = second.view.all(Ship)
            return second.game.heard and len(ships) == 2 and min(ship.x for ship in ships) > 1

        play_until(done, first, second, controls=Controls(dx=1))
        assert second.game.heard == [(first.player.id, "hello")]


def test_closing_delivers_the_last_call_and_the_reason(server):
    leaver, stayer = tw.connect(Arena, server.invite), tw.connect(Arena, server.invite)
    play_until(lambda: leaver.connected and stayer.connected, leaver, stayer)
    leaver.game.say("bye")
    leaver.close()
    play_until(lambda: len(stayer.game.players) == 1 and stayer.game.heard, stayer)
    server.stop("maintenance")
    assert (failure(stayer).cause, failure(stayer).reason) == ("closed", "maintenance")


def test_a_host_that_does_not_update_holds_nobody_up():
    with tw.host(Arena(round=3), 0) as host, tw.connect(Arena, host.invite) as guest:
        play_until(lambda: host.connected, host)
        play_until(
            lambda: any(ship.x > 2 for ship in host.server.call(ships).result()),
            guest,
            controls=Controls(dx=1),
        )
        assert guest.game.round == 3
        assert host.server.call(lambda game: threading.current_thread()).result() is not (
            threading.current_thread()
        )
        port = host.server.port
    tw.Server(Arena, port).close()


def ships(game):
    return game.world.all(Ship)


def test_a_server_is_on_loopback_unless_it_is_public():
    with (
        tw.Server(Arena, 0) as private,
        tw.Server(Arena, 0, public=True, address="me.example") as public,
    ):
        assert {sock.getsockname()[0] for sock in private._sockets} <= {"127.0.0.1", "::1"}
        assert public._sockets[0].getsockname()[0] == "0.0.0.0"
        assert public.invite.startswith(f"tickwire://me.example:{public.port}/")


def test_a_busy_port(server):
    with pytest.raises(OSError, match=f"port {server.port}: it is already in use"):
        tw.host(Arena, server.port)
    with tw.connect(Arena, server.invite) as client:
        play_until(lambda: client.connected, client)


def test_a_wrong_key_or_password():
    with tw.Server(Arena, 0, password="open").start() as server:
        stale = str(Address("127.0.0.1", server.port, KEY))
        assert failure(tw.connect(Arena, stale, password="open")).cause == "key"
        assert failure(tw.connect(Arena, server.invite, password="shut")).cause == "password"
        with tw.connect(Arena, server.invite, password="open") as client:
            play_until(lambda: client.connected, client)


def test_a_port_where_nothing_answers(monkeypatch):
    monkeypatch.setattr("tickwire.transport.client_handshake.ANSWER_TIMEOUT", 0.3)
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert (
            f"cannot connect to {address}: timed out" in failure(tw.connect(Arena, address)).reason
        )


def resolving(monkeypatch, answer):
    def getaddrinfo(host, port, type, flags):
        if flags & socket.AI_NUMERICHOST:
            raise socket.gaierror
        return answer(port)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


def test_a_slow_name_does_not_block_and_a_bad_one_is_named(monkeypatch):
    asked = threading.Event()

    def answer(port):
        asked.wait(30)
        raise socket.gaierror(-2, "Name or service not known")

    resolving(monkeypatch, answer)
    client = tw.connect(Arena, "nowhere.example")
    client.update()
    asked.set()
    assert "nowhere.example does not resolve" in failure(client).reason


@pytest.mark.parametrize("scheme", ["", "tcp://"])
def test_a_name_that_gives_ipv6_first_for_a_server_on_ipv4_only(monkeypatch, scheme):
    def answer(port):
        return [
            (socket.AF_INET6, 0, 0, "", ("::1", port, 0, 0)),
            (socket.AF_INET, 0, 0, "", ("127.0.0.1", port)),
        ]

    monkeypatch.setattr(listening, "_bind_ipv6", lambda *_: [])
    resolving(monkeypatch, answer)
    with (
        tw.Server(Arena, 0).start() as server,
        tw.connect(Arena, f"{scheme}a.example:{server.port}") as client,
    ):
        play_until(lambda: client.connected, client)
        assert server.call(lambda game: game.players[0].address).result() == "127.0.0.1"
        assert client.transport == (scheme[:3] or "udp")


def test_socket_errors_disconnect_nobody(monkeypatch):
    calls = itertools.count()

    class Flaky(socket.socket):
        def recvfrom(self, size):
            if next(calls) % 3 == 0:
                raise ConnectionResetError(10054, "as on Windows")
            return super().recvfrom(size)

        def sendto(self, *arguments):
            if next(calls) % 7 == 0:
                raise OSError(errno.ENETUNREACH, "network unreachable")
            return super().sendto(*arguments)

    monkeypatch.setattr(socket, "socket", Flaky)
    monkeypatch.setattr(listen_sockets, "HAS_BATCHED_UDP", False)
    with tw.host(Arena, 0) as host:
        play_until(lambda: host.connected and own(host).x > 3, host, controls=Controls(dx=1))
        assert host.server.call(lambda game: game.comings).result() == ["join 1"]


def test_ticks_run_on_time_when_the_socket_never_runs_dry(monkeypatch):
    now, ticked_at = [0.0], []

    class Flooded(socket.socket):
        def recvfrom(self, size):
            now[0] += 20e-6
            return os.urandom(40), ("127.0.0.1", 9)

    class Timed(Arena):
        def step(self, dt):
            ticked_at.append(now[0])

    monkeypatch.setattr(socket, "socket", Flooded)
    monkeypatch.setattr(listen_sockets, "HAS_BATCHED_UDP", False)
    monkeypatch.setattr(clock, "now", lambda: now[0])
    with tw.Server(Timed, 0) as server:
        while now[0] < 1:
            server.update()
    assert ticked_at[:59] == pytest.approx([n / 60 for n in range(1, 60)], abs=0.006)


@pytest.mark.parametrize("name", [None, 7])
def test_a_host_that_can_be_replaced_takes_any_name_that_a_server_does(name, caplog):
    with (
        tw.host(MigratingGame, 0, name=name) as host,
        tw.connect(MigratingGame, host.invite) as guest,
    ):
        play_until(lambda: host.connected and guest.stats.frames > 60, host, guest)
        host.close()
        play_until(lambda: guest.server, guest)
    assert "Traceback" not in caplog.text


def test_closing_a_hosts_server_ends_the_match_whatever_the_reason_says():
    with tw.host(MigratingGame, 0) as host, tw.connect(MigratingGame, host.invite) as guest:
        play_until(lambda: host.connected and guest.stats.frames > 60, host, guest)
        host.server.close("the host has left")
        assert failure(guest).cause is tw.Cause.CLOSED and guest.server is None


def test_a_server_and_a_client_on_one_event_loop():
    async def main():
        async with aio.serve(Arena, 0) as server:
            async with aio.connect(Arena, server.invite) as client:
                async for _ in aio.frames(60):
                    client.update(Controls(dx=1))
                    if server.game.world.all(Ship)[0].x > 1:
                        break
                client.game.say("bye")
            with pytest.raises(tw.Disconnected, match="different versions"):
                async with aio.connect(type("Other", (tw.Game,), {}), server.invite):
                    pass
        return server.game

    game = asyncio.run(asyncio.wait_for(main(), 30))
    assert (game.heard, game.comings) == ([(1, "bye")], ["join 1", "leave 1"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("example.org", ("example.org", 7777, None)),
        (" Example.ORG:80/\r\n", ("example.org", 80, None)),
        ("udp://10.0.0.1:5", ("10.0.0.1", 5, None, "udp")),
        ("TCP://10.0.0.1", ("10.0.0.1", 7777, None, "tcp")),
        ("ws://a.example:81", ("a.example", 81, None, "ws", "/")),
        (" wss://a.example/my game/?a=1\n", ("a.example", 443, None, "wss", "/my%20game/?a=1")),
        ("::1", ("::1", 7777, None)),
        ("[fe80::1%eth0]:9", ("fe80::1%eth0", 9, None)),
        (INVITE, ("example.org", 4000, KEY)),
        (f"\u201c{INVITE.upper()}\u201d.", ("example.org", 4000, KEY)),
        (f"<{INVITE.removeprefix('tickwire://')}>", ("example.org", 4000, KEY)),
    ],
)
def test_addresses_as_people_type_them(text, expected):
    assert Address.parse(text) == Address(*expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not an address"),
        (":7777", "not an address"),
        ("my server:1", "not an address"),
        ("[::1", "not an address"),
        ("host:http", "port"),
        ("host:70000", "port"),
        ("host:0", "port"),
        ("https://host", "does not speak https"),
        (INVITE[:-3], "cut short"),
        (INVITE[:-52], "cut short"),
    ],
)
def test_a_malformed_address_is_refused_at_once(text, words):
    with pytest.raises(ValueError, match=words):
        tw.connect(Arena, text)


def test_key_files(tmp_path):
    path = tmp_path / "new" / "server.key"
    key = tw.Identity.load(path).key
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert tw.Identity.load(path).key == key

    path.write_text(f"tickwire-key 1 {KEY.hex()}\n")
    assert tw.Identity.load(path).secret == KEY

    path.write_text("my notes")
    with pytest.raises(ValueError, match="not a key file"):
        tw.Identity.load(path)
    assert path.read_text() == "my notes"


def test_clients_see_how_the_game_ended():
    slow = type("Slow", (Arena,), {"send_rate": 2})
    with tw.Server(slow, 0).start() as server, tw.connect(slow, server.invite) as client:
        play_until(lambda: client.connected, client)
        server.call(lambda game: (setattr(game, "round", 7), game.hear(0, "over"), server.close()))
        assert failure(client).cause == "closed"
        assert (client.game.round, client.game.heard) == (7, [(0, "over")])


def test_a_call_made_by_a_client_that_closes_at_once_arrives(server):
    with tw.connect(Arena, server.invite) as client:
        client.game.say("passing through")
    play_until(lambda: server.call(lambda game: game.heard).result())


def test_a_host_that_is_dropped_without_being_closed_says_goodbye_at_exit():
    program = """
import sys, tickwire as tw
from arena import Arena

def main():
    host = tw.host(Arena, 0)
    print(host.invite, flush=True)
    sys.stdin.read()

main()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", program], cwd=HELPERS, **pipes) as host,
        tw.connect(Arena, host.stdout.readline()) as guest,
    ):
        play_until(lambda: guest.connected, guest)
        host.stdin.close()
        assert failure(guest).reason == "the host has left"
