"""Peers over real UDP, on loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from peer_support import MODES, Kite, Sky, check_that_a_dropped_peer_returns
from support import play_until, tickwire

import tickwire as tw
from tickwire.testing import Link

PLAYER = """
import json, sys, time
import tickwire as tw
from tickwire.demos.saucers.game import Saucers
from tickwire.testing import Link

mode, ticks, *join = sys.argv[1:]
link = Link.named("bad") if join else None
peer = tw.Peer(Saucers(bots=1, pause=0), *join, mode=mode, players=2, port=0, link=link)
print(peer.invite, flush=True)
sums = {}
while peer.confirmed_tick < int(ticks):
    peer.update(peer.game.autopilot(peer.player) if peer.player else None)
    sums.update(peer.checksums if peer.confirmed_tick % 60 < 20 else {})
    time.sleep(1 / 100)
sums.update(peer.checksums)
found = [sums[tick] for tick in range(int(ticks) - 60)]
print(json.dumps({"python": sys.version.split()[0], "sums": found, "wave": peer.game.wave}))
peer.close()
"""


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seconds", [8, pytest.param(600, marks=pytest.mark.soak)])
@pytest.mark.processes
def test_two_processes_have_equal_checksums(mode, seconds, tmp_path):
    """The second runs interpreted, under another hash seed, and on TICKWIRE_OTHER_PYTHON if set."""
    binaries = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(tw.__file__).parent, tmp_path / "tickwire", ignore=binaries)
    other = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONHASHSEED": "7"}
    arguments, pipe = (
        ["-c", PLAYER, mode, str(seconds * 60)],
        {"stdout": subprocess.PIPE, "text": True},
    )
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(subprocess.Popen([sys.executable, *arguments], **pipe))
        stack.callback(first.kill)
        command = [
            other.get("TICKWIRE_OTHER_PYTHON", sys.executable),
            *arguments,
            first.stdout.readline(),
        ]
        second = stack.enter_context(subprocess.Popen(command, env=other, **pipe))
        stack.callback(second.kill)
        ours, theirs = (json.loads(each.stdout.readlines()[-1]) for each in (first, second))
    print(mode, ours["python"], "and", theirs["python"], f"agree on {len(ours['sums']):,} ticks")
    assert ours["sums"] == theirs["sums"]
    assert ours["wave"] > 0


def test_three_meet_through_any_player_and_play_on_without_the_starter(tmp_path):
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(tw.Peer(Sky, mode="lockstep", port=0, password="pw"))
        second = stack.enter_context(tw.Peer(Sky, f"localhost:{first.port}", password="pw"))
        play_until(lambda: second.connected, first, second)
        path = tmp_path / "match.twr"
        third = tw.Peer(
            Sky, f" <{second.invite}>\n", password="pw", record=path, link=Link(rtt=0.05)
        )
        stack.enter_context(third)
        play_until(lambda: len(third.view.all(Kite)) == 3, first, second, third)
        first.close()
        request = third.game.say("still here")
        play_until(
            lambda: request.status != "pending" and len(third.game.players) == 2, second, third
        )
        assert (third.mode, second.invite.startswith("tickwire://127.0.0.1:")) == ("lockstep", True)
    with tw.Replay(Sky, path) as replay:
        play_until(lambda: replay.finished, replay)
        assert replay.game.heard == ["still here"]


def test_a_peer_that_is_dropped_gets_its_seat_back_by_itself():
    check_that_a_dropped_peer_returns()


def test_a_client_and_a_peer_are_told_which_they_have_reached():
    with (
        tw.Peer(Sky, port=0) as peer,
        pytest.raises(tw.Disconnected, match=r"a peer: use tw\.Peer"),
    ):
        play_until(lambda: False, peer, tw.connect(Sky, peer.invite))
    with (
        tw.Server(Sky, port=0).start() as server,
        pytest.raises(tw.Disconnected, match="is a server"),
    ):
        play_until(lambda: False, tw.Peer(Sky, server.invite))


def test_an_invite_has_the_port_that_the_address_names():
    with tw.Peer(Sky, port=0, address="me.example:9000") as peer:
        assert peer.invite.startswith("tickwire://me.example:9000/")
    with tw.Peer(Sky, port=0, address="me.example") as peer:
        assert peer.invite.startswith(f"tickwire://me.example:{peer.port}/")


def test_a_peer_that_cannot_be_made_leaves_no_socket_or_file(tmp_path):
    broken = type("Broken", (Sky,), {"on_start": lambda self: 1 / 0})
    with tw.Peer(Sky, port=0) as peer:
        port = peer.port
    with pytest.raises(ZeroDivisionError):
        tw.Peer(broken, port=port, record=tmp_path / "match.twr")
    tw.Peer(Sky, port=port).close()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["hockey"], ["skirmish"], ["saucers", "--mode", "server"]])
@pytest.mark.processes
def test_a_demo_plays_headless_and_its_replay_verifies(arguments, tmp_path):
    path = tmp_path / "demo.twr"
    result = tickwire("demo", *arguments, "--headless", "--seconds", 1.5, "--record", path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "every tick played" in tickwire("replay", path).stdout
