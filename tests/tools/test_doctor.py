"""`tickwire doctor ADDRESS`, against real servers and firewalls in the test's own networks."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from arena import Arena
from support import play_until
from typer.testing import CliRunner

import tickwire as tw
from tickwire.tools.cli import app

pytestmark = pytest.mark.nat


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("tickwire.transport.client_handshake.ANSWER_TIMEOUT", 1.0)


class OtherArena(Arena):
    lives: int = 3


def doctor(*arguments):
    result = CliRunner().invoke(app, ["doctor", *arguments, "--json"], catch_exceptions=False)
    found = json.loads(result.stdout)
    assert result.exit_code == bool(found["problem"])
    return found


def test_a_sound_server_passes_and_its_game_sees_nobody(elsewhere):
    with tw.Server(Arena).start() as server:
        found = doctor(f' "{server.invite}" ')
        assert found["problem"] is None and found["checks"]["Key"] == "matches the invite"
        assert "--game" in found["advice"][0]  # since the password and the room are not checked
        assert doctor("ws://127.0.0.1:7777")["problem"] is None
        assert server.call(lambda game: game.comings).result() == []
        assert doctor("localhost", "--game", "arena:Arena")["problem"] is None


def test_a_name_that_does_not_resolve_and_an_address_with_no_route(elsewhere):
    found = doctor("[2001:db8::1]:7777")
    assert found["problem"] == "route" and "IPv6" in found["advice"][-1]
    result = CliRunner().invoke(app, ["doctor", "nowhere.invalid"])
    assert result.exit_code == 1 and "The name nowhere.invalid does not resolve." in result.stdout
    for typed in ("a b", "7777", "192.168.1", "192.168.1.010:7777"):
        assert "is not an address" in CliRunner().invoke(app, ["doctor", typed]).stderr


def test_the_key_the_password_or_the_game_differs(elsewhere):
    with tw.Server(Arena) as old:
        invite = old.invite
    with tw.Server(OtherArena, password="pw").start() as server:
        assert doctor(invite)["problem"] == "key"
        assert doctor(server.invite, "--game", "arena:Arena")["problem"] == "password"
        found = doctor(server.invite, "--game", "arena:Arena", "--password", "pw")
    assert found["problem"] == "game" and "lives" in found["checks"]["Game"]


def test_nothing_answers_or_something_else_does(lan):
    with lan("192.168.1.2").entered():
        server = tw.Server(Arena)  # not public
        other = socket.create_server(("0.0.0.0", 8000))
    with server.start(), other, lan("192.168.1.3").entered():
        found = doctor("192.168.1.2")
        assert doctor("192.168.1.2:8000")["problem"] == "other"
        assert doctor("ws://192.168.1.2:7777")["problem"] == "silence"
        assert "is this machine" in doctor("192.168.1.3")["advice"][-1]
        assert "always means this machine" in " ".join(doctor("127.0.0.1")["advice"])
    assert found["problem"] == "silence" and "refused" in found["checks"]["TCP"]
    assert all(words in " ".join(found["advice"]) for words in ("--public", "own network"))


@pytest.mark.parametrize("blocked", ["udp", "tcp"])
def test_one_transport_is_blocked(lan, blocked):
    machine = lan("192.168.1.2")
    machine.drop(f"{blocked} dport 7777")
    with machine.entered():
        server = tw.Server(Arena, public=True)
    with server.start(), lan("192.168.1.3").entered():
        assert doctor("192.168.1.2")["problem"] == ("udp" if blocked == "udp" else None)
        assert doctor(f"{'tcp' if blocked == 'udp' else 'udp'}://192.168.1.2")["problem"] is None
        found = doctor(f"{blocked}://192.168.1.2")
    assert found["problem"] == blocked and f"leave {blocked}:// out" in found["verdict"]


def test_a_match_of_peers_needs_no_tcp(elsewhere):
    with tw.Peer(Arena) as peer, ThreadPoolExecutor() as pool:
        asked = pool.submit(doctor, peer.invite, "--game", "arena:Arena")
        play_until(asked.done, peer)
    assert asked.result()["problem"] is None and "tw.Peer" in asked.result()["checks"]["Game"]
