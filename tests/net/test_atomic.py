"""After a full disk, a file is as it was, and the next try works."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from arena import Arena
from full_disk import files_in, full_disk
from typer.testing import CliRunner

import tickwire as tw
from tickwire.net import atomic
from tickwire.testing import Simulation
from tickwire.tools.cli import app
from tickwire.web.assets import EXPORT_MARK
from tickwire.web.site import export

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes, links and pipes")


@pytest.mark.parametrize("room", [0, 20])
def test_a_key_that_could_not_be_written_leaves_nothing(tmp_path, room):
    path = tmp_path / "player.key"
    with full_disk(room), pytest.raises(OSError, match=r"player\.key"):
        tw.Identity.load(path)
    assert files_in(tmp_path) == {}
    key = tw.Identity.load(path).key
    with full_disk():
        assert tw.Identity.load(path).key == key
    assert list(files_in(tmp_path)) == ["player.key"]


def test_an_empty_key_file_is_replaced_and_a_damaged_one_never_is(tmp_path):
    (path := tmp_path / "player.key").touch(0o644)
    assert tw.Identity.load(path).key == tw.Identity.load(path).key
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(damaged := path.read_bytes()[:40])
    with pytest.raises(ValueError, match="not a key file"):
        tw.Identity.load(path)
    assert files_in(tmp_path) == {"player.key": damaged}


def test_those_who_create_a_key_at_once_get_the_same_one_without_hard_links(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    barrier = threading.Barrier(4)

    def load(path):
        barrier.wait()
        return tw.Identity.load(path).key

    with ThreadPoolExecutor(4) as pool:
        for number in range(6):
            path = tmp_path / f"{number}.key"
            if number % 2:
                path.touch()
            assert set(pool.map(load, [path] * 4)) == {tw.Identity.load(path).key}


@pytest.mark.processes
def test_processes_that_create_a_key_at_once_get_the_same_one(tmp_path):
    code = (
        "import sys, tickwire as tw\n"
        "for line in sys.stdin: print(tw.Identity.load(line.strip()).key.hex(), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    loaders = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    try:
        for number in range(40):
            path = tmp_path / f"{number}.key"
            if number % 2:
                path.touch()
            for each in loaders:
                print(path, file=each.stdin, flush=True)
            keys = {each.stdout.readline().strip() for each in loaders}
            assert keys == {tw.Identity.load(path).key.hex()}
    finally:
        for each in loaders:
            each.communicate()


@posix
def test_links_modes_and_pipes_are_kept(tmp_path):
    link, real, pipe = (tmp_path / name for name in ("link", "real", "pipe"))
    link.symlink_to(real)
    assert tw.Identity.load(link).key == tw.Identity.load(real).key
    real.chmod(0o640)
    atomic.write_file(link, b"new")
    assert (link.is_symlink(), real.read_bytes()) == (True, b"new")
    assert real.stat().st_mode & 0o777 == 0o640
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(pipe.read_bytes)
        atomic.write_file(pipe, b"report")
    atomic.create_file(pipe, b"key")
    assert (read.result(), pipe.is_fifo()) == (b"report", True)


def test_a_rename_that_windows_refuses_for_a_moment_is_tried_again(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(atomic, "_WINDOWS_PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", busy)
    atomic.write_file(tmp_path / "a", b"whole")
    assert files_in(tmp_path) == {"a": b"whole"}


def test_a_ban_file_that_could_not_be_made_or_added_to_still_opens(tmp_path):
    path = tmp_path / "bans.db"
    for room in (0, 5000):
        with full_disk(room), pytest.raises(ValueError, match="cannot use"):
            tw.Bans(path)
    tw.Bans(path).add(address="203.0.113.7")
    with full_disk(), pytest.raises(ValueError, match="cannot use"):
        tw.Bans(path).add(address="203.0.113.8")
    assert [ban.address for ban in tw.Bans(path)] == ["203.0.113.7"]


def test_a_replay_of_which_nothing_could_be_written_does_not_block_the_next(tmp_path):
    def record():
        sim = Simulation(Arena, record=tmp_path / "match.twr")
        sim.run(0.5)
        sim.close()

    with full_disk():
        record()
    record()
    with pytest.raises(FileExistsError):
        record()
    with tw.Replay(Arena, tmp_path / "match.twr") as replay:
        assert replay.duration > 0.4


def test_a_site_is_exported_wholly_or_not_at_all(tmp_path):
    def site(letter):
        return {"index.html": letter, "tickwire/bundle.zip": letter * 999, EXPORT_MARK: letter}

    before = {}
    for files in (site(b"a"), site(b"b")):
        with full_disk(100), pytest.raises(OSError, match=r"bundle\.zip"):
            export(files, tmp_path)
        assert files_in(tmp_path) == before
        export(files, tmp_path)
        assert (before := files_in(tmp_path)) == files


def test_a_new_project_is_written_wholly_or_not_at_all(tmp_path):
    def new():
        return CliRunner().invoke(app, ["new", str(tmp_path)]).exit_code

    (tmp_path / "game.py").touch()
    with full_disk(200):
        assert new() == 1
    assert files_in(tmp_path) == {"game.py": b""}
    assert new() == 0 and b"tw.Game" in files_in(tmp_path)["game.py"]
