"""Many rooms behind one port, in one process and in several."""

import contextlib
import math
import os
import re
import signal
import time

import pytest
from arena import Arena, Controls, Ship
from paths import HELPERS
from room_game import RoomGame
from support import failure, own, play_until, running, tickwire

import tickwire as tw
from tickwire.net import room_opener, server_loop
from tickwire.server import named_rooms
from tickwire.transport.ticket_signing import TicketIssuer, TicketVerifier
from tickwire.transport.tickets import TicketClaims


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def serve(stack, **options):
    return stack.enter_context(tw.RoomServer(RoomGame, 0, **options).start())


def enter(stack, address, *rooms, others=(), **options):
    clients = [stack.enter_context(tw.connect(RoomGame, address, room=r, **options)) for r in rooms]
    play_until(lambda: all(client.connected for client in clients), *clients, *others)
    return clients


def steer(*clients):
    """Until each has seen the server obey it."""
    asked = [client.game.say("there") for client in clients]
    play_until(lambda: all(each.status == "confirmed" for each in asked), *clients)


@pytest.mark.parametrize("workers", [0, 2])
def test_rooms_are_made_on_demand_kept_apart_and_closed_when_empty(stack, workers):
    server = serve(stack, workers=workers, password="pw")
    red, blue, green = enter(stack, server.invite, "Café 1", " CAFE\u0301  1", "b", password="pw")
    streamed = [
        *enter(stack, f"tcp://127.0.0.1:{server.port}#caf%C3%A9%201", None, password="pw"),
        *enter(
            stack, f"ws://127.0.0.1:{server.port}", None, password="pw", others=[red, blue, green]
        ),
    ]
    clients = [red, blue, green, *streamed]
    play_until(lambda: all(own(c).x > 1 for c in clients), *clients, controls=Controls(dx=1))
    steer(*clients)
    assert [client.game.name for client in clients] == ["café 1", "café 1", "b", "café 1", ""]
    assert [len(client.view.all(Ship)) for client in clients] == [3, 3, 1, 3, 1]
    assert {client.game.process for client in clients} == set(server.worker_ids or [os.getpid()])
    assert (
        failure(tw.connect(RoomGame, server.invite, room="café 1", password="pw")).cause == "full"
    )
    assert failure(tw.connect(RoomGame, server.invite, room="new")).cause is tw.Cause.PASSWORD
    play_until(lambda: (server.stats.rooms, server.stats.players) == (3, 5), *clients)
    green.close()
    play_until(lambda: server.stats.rooms == 2, red, blue, *streamed)
    (again,) = enter(stack, server.invite, "b", password="pw")
    assert again.player.id == 1 and server.stats.refusals == {"full": 1, "password": 1}
    server.stop("closing time")
    assert failure(red).reason == "closing time"


@pytest.mark.parametrize("workers", [0, 1])
def test_a_room_that_raises_takes_no_other_down_and_a_ban_holds_in_all(stack, workers, caplog):
    server, identity = serve(stack, workers=workers), tw.Identity()
    calm, raising, exiting = enter(stack, server.invite, "a", "b", "c")
    assert (
        "could not be started" in failure(tw.connect(RoomGame, server.invite, room="broken")).reason
    )
    raising.game.do("a mistake")
    exiting.game.do("exit")
    assert failure(exiting).reason == "the room has failed"
    (cheat,) = enter(stack, server.invite, "a", identity=identity, others=[calm, raising])
    cheat.game.do("ban")
    assert failure(cheat).cause is tw.Cause.BANNED
    steer(calm, raising)
    assert (
        failure(tw.connect(RoomGame, server.invite, room="z", identity=identity)).cause == "banned"
    )
    assert all(words in caplog.text for words in ("no such level", "a mistake", "'c' has failed"))


@pytest.mark.parametrize("how", ["has died", "has hung"])
def test_a_worker_that_dies_or_hangs_takes_only_its_own_rooms_and_is_replaced(stack, how, caplog):
    server = serve(stack, workers=2)
    lost, spared = enter(stack, server.invite, "a", "b")
    doomed = lost.game.process
    assert doomed != spared.game.process
    os.kill(doomed, signal.SIGKILL) if how == "has died" else lost.game.do("hang")
    lost.update()
    play_until(lambda: len({*server.worker_ids} - {doomed}) == 2, spared)
    (back,) = enter(stack, server.invite, "a", others=[spared])
    steer(back, spared)
    assert f"worker {doomed} {how}" in caplog.text and failure(lost).cause is tw.Cause.TIMEOUT


def test_limits_on_rooms(stack, elsewhere, monkeypatch):
    monkeypatch.setattr(named_rooms, "ROOMS_AN_ADDRESS", 1)
    server = serve(stack, max_rooms=2, public=True, address=elsewhere)
    first = enter(stack, server.invite, "a", "a")
    assert "has opened 1 rooms" in failure(tw.connect(RoomGame, server.invite, room="b")).reason
    enter(stack, server.local_invite, "b", others=first)
    assert "(2 rooms)" in failure(tw.connect(RoomGame, server.local_invite, room="c")).reason
    for name in ("x" * 65, "a\0b"):
        with pytest.raises(ValueError, match="the name of a room"):
            tw.connect(RoomGame, server.invite, room=name)
    with tw.Server(RoomGame, 0).start() as plain:
        assert "no rooms" in failure(tw.connect(RoomGame, plain.invite, room="a")).reason
    assert "only the server has" in failure(tw.connect(Arena, server.invite, room="a")).reason
    with pytest.raises(ValueError, match="top of a module"):
        tw.RoomServer(type("Local", (RoomGame,), {}), 0, workers=1)
    with pytest.raises(TypeError, match="its class"):
        tw.RoomServer(RoomGame(), 0)


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_a_player_who_finds_the_room_full_keeps_their_ticket(stack, workers):
    server = stack.enter_context(tw.RoomServer(RoomGame, 0, workers=workers))
    issuer, verifier = TicketIssuer(bytes(32)), TicketVerifier("run", time.time, required=False)
    verifier.issuer = issuer.public
    server.take_tickets(verifier, b"")
    server.start()
    who = tw.types.Ticket(tw.types.Account("id", "Red"))
    ticket = str(issuer.sign(TicketClaims(who, server.invite, "run", "nonce", math.inf)))
    crowd = enter(stack, server.invite, "a", "a", "a")
    assert failure(tw.connect(RoomGame, ticket, room="a")).cause is tw.Cause.FULL
    enter(stack, ticket, "b", others=crowd)
    assert "has been used" in failure(tw.connect(RoomGame, ticket, room="b")).reason


def test_a_stranger_cannot_make_replays_without_end(stack, elsewhere, monkeypatch, tmp_path):
    monkeypatch.setattr(named_rooms, "RECORDED_ROOMS_AN_HOUR", 2)
    server = serve(stack, record=tmp_path, public=True, lan=False, address=elsewhere)
    for _ in range(2):
        enter(stack, server.invite, "../a b")[0].close()
        play_until(lambda: server.stats.rooms == 0)
    assert "this hour" in failure(tw.connect(RoomGame, server.invite, room="c")).reason
    assert [file.stem[16:-7] for file in tmp_path.iterdir()] == ["room-a-b"] * 2
    own = enter(stack, server.local_invite, "c")
    enter(stack, server.invite, "c", others=own)  # They may still join a room that is open.


def test_a_room_leaves_no_file_if_it_fails_or_the_disk_is_low(stack, monkeypatch, tmp_path, caplog):
    server = serve(stack, record=tmp_path)
    assert "not be started" in failure(tw.connect(RoomGame, server.invite, room="broken")).reason
    monkeypatch.setattr(room_opener, "LEAST_FREE_BYTES", math.inf)
    steer(*enter(stack, server.invite, "a"))
    assert not list(tmp_path.iterdir()) and "without a replay: the disk is nearly" in caplog.text


def test_a_room_that_closes_before_its_first_snapshot_leaves_no_broken_file(tmp_path):
    class Closed(RoomGame):
        send_rate = 1

        def on_join(self, player):
            raise tw.Refused("not today")

    with tw.RoomServer(Closed, 0, record=tmp_path).start() as server:
        assert "not today" in failure(tw.connect(Closed, server.invite)).reason
    for file in tmp_path.iterdir():  # On a slow machine it may have got that far after all.
        tw.Replay(Closed, file).close()


@pytest.mark.parametrize("kind", [tw.Server, tw.RoomServer])
def test_a_server_that_fails_to_start_frees_its_port(kind, monkeypatch, tmp_path):
    with kind(RoomGame, 0) as server:
        port = server.port
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError) as kept:
        patch.setattr(server_loop, "own_address", lambda public: 1 / 0)
        kind(RoomGame, port, record=tmp_path / "replay")
    kind(RoomGame, port, record=tmp_path / "replay").close()
    assert kept.traceback  # It refers to the server, so the collector has not closed the sockets.


@pytest.mark.processes
@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("serve --region eu", "--region cannot be used with a server that has no --backend"),
        ("serve --token-file t", "--token-file cannot be used with a server that has no --backend"),
        ("node --backend localhost", "--backend cannot be used with a node"),
        ("node --token-file t", "--token-file cannot be used with a node"),
        ("world --workers 2", "--workers cannot be used with a world"),
        ("world --nats-insecure", "--nats URL"),
        ("world --proxy 127.0.0.2", "needs an address"),
        ("world --record x.twr", "give a folder"),
    ],
)
def test_an_option_that_cannot_work_is_refused_in_one_line(arguments, error, tmp_path):
    command, *options = arguments.split()
    options += ["--data", tmp_path] * (command == "world")
    result = tickwire(command, "zoned_game:Realm", "--port", 0, *options, cwd=HELPERS)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert re.fullmatch(rf"error: .*{error}.*", result.stderr.splitlines()[-1])


def test_the_command_drains_on_sigterm(stack):
    refused = tickwire("serve", "room_game:RoomGame", "--rooms", "--record", "x.twr", cwd=HELPERS)
    assert "give a folder" in refused.stderr
    options = "serve", "room_game:RoomGame", "--workers", 2
    process, said = stack.enter_context(
        running(*options, until="rooms of RoomGame.*\n", cwd=HELPERS)
    )
    address = re.search(r"127.0.0.1:\d+", said)[0]
    (first,) = enter(stack, address, "a")
    process.terminate()
    steer(first)
    assert "opens no new rooms" in failure(tw.connect(RoomGame, address, room="b")).reason
    for client in (first, *enter(stack, address, "a", others=[first])):
        client.close()
    assert process.wait(20) == 0
