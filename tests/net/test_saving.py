"""Saved games on real servers, and the identity that a player has by default."""

import contextlib
import re
import signal
import subprocess
import sys

import pytest
from full_disk import full_disk
from paths import HELPERS
from saved_game import ANN, First, Mine, Second
from support import play_until, running, tickwire
from walking_game import Field

import tickwire as tw


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


def earn(client, amount):
    """Returns how much the player's hero then has."""
    play_until(lambda: client.connected, client)
    (hero,) = [each for each in client.view.all(client.game.Hero) if each.owner is client.player]
    request = hero.earn(amount)
    play_until(lambda: request.status != "pending", client)
    return request.result


def test_a_host_and_a_guest_on_one_machine_each_get_their_own_character_back(tmp_path):
    for run in (1, 2):
        with (
            tw.host(First, 0, save=tmp_path / "a.save") as host,
            tw.connect(First, host.invite) as guest,
        ):
            assert (earn(host, 1), earn(guest, 100)) == (run, 100 * run)


def test_a_client_that_has_failed_gives_its_identity_to_the_next():
    with tw.Server(First, 0).start() as server:
        first = tw.connect(First, server.invite)
        earn(first, 5)
        server.call(lambda game: game.kick(game.players[0])).result()
        with pytest.raises(tw.Disconnected):
            play_until(lambda: False, first)
        with tw.connect(First, server.invite) as second:
            assert earn(second, 0) == 5


def test_no_key_is_kept_for_a_game_with_nothing_persistent_or_a_player_with_their_own(home):
    tw.host(Field, 0).close()
    with tw.host(First, 0, player_identity=ANN) as host:
        earn(host, 0)
        assert host.server.call(lambda game: game.players[0].key).result() == ANN.key
    assert not home.exists()


def test_a_second_server_is_refused_until_the_first_has_closed(tmp_path):
    (tmp_path / "link").symlink_to(path := tmp_path / "a.save")
    with tw.Server(First, 0, save=path), pytest.raises(tw.SaveError, match="another server is"):
        tw.Server(First, 0, save=tmp_path / "link")
    with tw.Server(First, 0, save=tmp_path / "link") as server:
        assert server.game.stops == 1


def test_a_server_that_cannot_start_frees_the_file(tmp_path):
    (path := tmp_path / "a.save").write_text("notes")
    with pytest.raises(tw.SaveError, match="not a saved game"):
        tw.Server(First, 0, save=path)
    path.unlink()
    server = tw.Server(First, 0, save=path)
    with full_disk(10):
        server.close()
    assert isinstance(server.save_error, OSError) and not path.exists()


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_each_room_is_saved_in_a_file_of_its_own(tmp_path, workers):
    for run in (1, 2):
        with tw.RoomServer(Mine, 0, workers=workers, save=tmp_path / "rooms").start() as server:
            for room, amount, total in (
                ("a b", 1, 2 * run - 1),
                ("a-b", 9, 9 * run),
                ("a b", 1, 2 * run),
            ):
                with tw.connect(Mine, server.invite, room=room, identity=ANN) as client:
                    assert earn(client, amount) == total
                play_until(lambda: not server.stats.rooms)
    assert len(list((tmp_path / "rooms").glob("room-a-b-*.save"))) == 2


@pytest.mark.processes
def test_a_character_survives_a_log_out_kill_9_a_renamed_field_and_a_roll_back(tmp_path):
    path = tmp_path / "mine.save"

    @contextlib.contextmanager
    def serving(name):
        command = "serve", f"saved_game:{name}", "--save", path
        with running(*command, until=r"on (\S+),", cwd=HELPERS) as (process, said):
            yield process, re.search(r"on (\S+),", said)[1]

    def is_saved(text):
        return path.exists() and text in path.read_text()

    with serving("First") as (process, address):
        with tw.connect(First, address) as client:
            assert earn(client, 40) == 40
        second = tickwire("serve", "saved_game:First", "--save", path, "--port", 0, cwd=HELPERS)
        assert (second.returncode, second.stderr) == (1, f"error: another server is using {path}\n")
        with tw.connect(First, address) as client:
            assert earn(client, 2) == 42
            play_until(lambda: is_saved('"gold": 42'), client)
            process.kill()
    with serving("Second") as (process, address), tw.connect(Second, address) as client:
        assert earn(client, 1) == 43
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    with serving("First") as (process, address), tw.connect(First, address) as client:
        assert earn(client, 1) == 44
        play_until(lambda: is_saved('"gold": 44'), client)
    assert is_saved('"mana": 8')


HOBBYIST = """
import time, tickwire as tw
from saved_game import First

host = tw.host(First, 0, save={path!r})
while not host.connected:
    host.update()
    time.sleep(0.01)
request = host.view.all(First.Hero)[0].earn(1)
while request.status == "pending":
    host.update()
print(request.result)
"""


@pytest.mark.processes
def test_a_script_that_never_closes_its_host_gets_its_character_back(tmp_path):
    command = [sys.executable, "-c", HOBBYIST.format(path=str(tmp_path / "a.save"))]
    runs = [subprocess.run(command, cwd=HELPERS, capture_output=True, timeout=60) for _ in "ab"]
    assert [(run.stdout.strip(), run.stderr) for run in runs] == [(b"1", b""), (b"2", b"")]
