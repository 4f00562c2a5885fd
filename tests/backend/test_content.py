"""Publishing a folder, and updating from it."""

import contextlib
import functools
import http.server
import json
import os
import random
import re
import shutil
import threading

import pytest
from full_disk import files_in, full_disk
from support import tickwire

import tickwire as tw
from tickwire.backend import Content, UpdateError
from tickwire.backend.content import publishing

PUBLISHER = tw.Identity(bytes(32))
LARGE = random.Random(1).randbytes(300_000)


class Host(http.server.SimpleHTTPRequestHandler):
    """A web host that can hang up after so many bytes of each file, and that may know of ranges."""

    def do_GET(self):
        server = self.server
        if "/files/" not in self.path or not os.path.exists(path := self.translate_path(self.path)):  # noqa: PTH110
            return super().do_GET()
        start = int(re.sub(r"\D", "", self.headers["Range"] or "0")) if server.has_ranges else 0
        with open(path, "rb") as file:  # noqa: PTH123
            data = file.read()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        data = data[: server.cut(start)]
        server.sent += len(data)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data)
        return None

    def log_message(self, *arguments):
        pass


class Shop:
    def __init__(self, folder, host):
        self.source, self.repository, self.target = (
            folder / "source",
            folder / "web" / "game",
            folder / "game",
        )
        self.host, self.url = host, f"http://127.0.0.1:{host.server_port}/game"

    def publish(self, files, **options):
        shutil.rmtree(self.source, ignore_errors=True)
        for name, data in files.items():
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            (self.source / name).write_bytes(data)
        made = publishing.publish(self.source, self.repository, PUBLISHER, **options)
        self.key, self.host.sent = made.key, 0
        return made

    def content(self, **options):
        return Content(self.url, f" {self.key.upper()}\n", self.target, **options)

    def update(self, **options):
        return read(self.content(**options).update().result(60))

    def refused(self, words, **options):
        before = self.content().path and read(self.content().path)
        with pytest.raises(UpdateError, match=words):
            self.update(**options)
        assert (self.content().path and read(self.content().path)) == before


def read(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


@pytest.fixture
def shop(tmp_path):
    handler = functools.partial(Host, directory=tmp_path / "web")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        host.has_ranges, host.cut = True, lambda start: None
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield Shop(tmp_path, host)
        host.shutdown()


def test_only_what_changed_is_fetched_and_the_last_version_stays(shop):
    first = {"maps/a b.bin": LARGE, "caf\u00e9.txt": b"old", "gone": b"x", "empty": b""}
    shop.publish(first)
    (shop.target / "saves").mkdir(parents=True)
    assert (shop.update(), shop.host.sent) == (first, len(LARGE) + 4)
    running_from = shop.content().path

    second = {"moved.bin": LARGE, "caf\u00e9.txt": b"newer", "copy": b"newer"}
    assert shop.publish(second).new_bytes == 5
    content = shop.content()
    assert read(content.update().result()) == second
    assert (shop.host.sent, content.version, content.bytes_needed, content.progress) == (5, 2, 5, 1)
    assert (shop.update(), shop.host.sent, read(running_from)) == (second, 5, first)

    (content.path / "moved.bin").write_bytes(b"tampered with")
    shop.publish(second)
    assert (shop.update(), shop.host.sent) == (second, len(LARGE))
    (content.path / "copy").unlink()
    (content.path / "moved.bin").write_bytes(b"")
    assert shop.update() == second
    (shop.target / "tickwire-state" / "current.json").write_text("")
    assert (content.path, shop.update()) == (None, second)
    assert (running_from.exists(), (shop.target / "saves").exists()) == (False, True)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_that_is_cut_short_resumes(shop, has_ranges):
    shop.publish({"a": b"first"})
    shop.update()
    shop.publish({"a": LARGE})
    shop.host.has_ranges, shop.host.cut = has_ranges, lambda start: max(200_000 - start, 0)
    shop.refused("cannot update")
    shop.host.cut, shop.host.sent = lambda start: 30_000 if has_ranges else None, 0
    assert (shop.update(), shop.host.sent) == ({"a": LARGE}, 100_000 if has_ranges else 300_000)


def test_a_crash_while_installing_leaves_the_old_version(shop, monkeypatch):
    shop.publish({"a": b"1", "b": b"1"})
    shop.update()
    shop.publish({"a": b"2", "b": b"3"})
    copies = [shutil.copyfile]

    def copy_only_one(source, target):
        if not copies:
            raise OSError(28, "No space left on device")
        copies.pop()(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_only_one)
        shop.refused("No space")
    assert shop.update() == {"a": b"2", "b": b"3"}


def test_an_older_version_cannot_be_passed_off_as_new(shop):
    shop.publish({"a": b"1"})
    stale = (shop.repository / "timestamp.json").read_bytes()
    shop.publish({"a": b"2"})
    shop.update()
    (shop.repository / "timestamp.json").write_bytes(stale)
    shop.refused("older version")
    shutil.rmtree(next((shop.target / "tickwire-state").glob(shop.key[:16])))
    shop.refused("older version")
    shutil.rmtree(shop.target)
    shop.refused("older version", least=2)
    (shop.repository / "timestamp.json").write_bytes(
        stale.replace(b'"version":1}', b'"version":3}')
    )
    shop.refused("cannot be trusted")


def test_what_is_forged_expired_or_for_another_game_is_refused(shop, tmp_path):
    shop.publish({"a": b"good"})
    (blob,) = (shop.repository / "files").iterdir()
    for evil in (b"evil", b"", b"evil" * 1_000_000):
        blob.write_bytes(evil)
        shop.refused("a is not the file that was signed")
    assert all(path.stat().st_size < 10_000 for path in shop.target.rglob("*") if path.is_file())
    shop.publish({"a": b"good"}, days=-1)
    shop.refused("expired")
    for identity, name in ((tw.Identity(), "game"), (PUBLISHER, "other")):
        publishing.publish(shop.source, tmp_path / "evil" / name, identity, version=9)
        shutil.rmtree(shop.repository)
        shutil.move(tmp_path / "evil" / name, shop.repository)
        shop.refused("another key")
        with pytest.raises(ValueError, match="another key"):
            shop.publish({"a": b"good"})


@pytest.mark.parametrize(
    "names",
    [
        ["../out"],
        ["/tmp/out"],
        ["a/../../out"],
        ["..\\out"],
        ["C:out"],
        ["a:stream"],
        ["NUL.txt"],
        ["a//b"],
        ["a. "],
        ["a", "A"],
        ["a", "a/b"],
    ],
    ids=json.dumps,
)
def test_no_path_escapes_even_if_it_is_signed(shop, monkeypatch, names):
    monkeypatch.setattr(
        publishing, "_gather", lambda folder: (dict.fromkeys(names, folder / "a"), [])
    )
    shop.publish({"a": b"evil"})
    shop.refused("is not a name|would be one place")
    assert not list(shop.target.parent.rglob("out"))


def test_what_is_private_or_cannot_be_installed_is_not_published(shop, tmp_path):
    assert shop.publish({"a": b"", ".env": b"", ".git/config": b""}).skipped == [".env", ".git"]
    if os.name != "nt":
        (shop.source / "link").symlink_to(__file__)
        (shop.source / "a").chmod(0o755)
        assert "link" in publishing.publish(shop.source, shop.repository, PUBLISHER).skipped
        assert os.access(shop.content().update().result() / "a", os.X_OK)
    tw.Identity.load(key := tmp_path / "a.key")
    for files, words in (
        ({"k": key.read_bytes()}, "private key"),
        ({"what?": b""}, "is not a name"),
        ({".a": b""}, "no files"),
    ):
        with pytest.raises((ValueError, OSError), match=words):
            shop.publish(files)
    with pytest.raises(ValueError, match="must not hold the repository"):
        publishing.publish(shop.source, shop.source / "out", PUBLISHER)


def test_the_command_publishes_to_a_backend_that_resumes(site, tmp_path):
    (tmp_path / "My Maps").mkdir()
    (tmp_path / "My Maps" / "a").write_bytes(LARGE)
    said = tickwire(
        "publish", "My Maps/", "--to", site.content, "--key-file", "k", cwd=tmp_path
    ).stdout
    url = f"{site.url}/v1/content/My-Maps"
    content = Content(url, re.search("[0-9a-f]{64}", said)[0], tmp_path / "game")
    assert read(content.update().result()) == {"a": LARGE}
    (blob,) = (site.content / "My-Maps" / "files").iterdir()
    assert (
        site.http.get(f"{url}/files/{blob.name}", headers={"Range": "bytes=7-"}).content
        == LARGE[7:]
    )
    assert site.http.get(f"{url}/..%2F..%2F..%2Fk").status_code == 404
    assert site.http.put(f"{url}/timestamp.json", json={}).status_code == 405


def test_mending_a_version_leaves_the_one_before_it(shop):
    shop.publish({"map": b"first"})
    shop.update()
    running_from = shop.content().path
    shop.publish({"map": b"second"})
    shop.update()

    (shop.content().path / "map").unlink()
    assert shop.update() == {"map": b"second"}
    assert read(running_from) == {"map": b"first"}


def test_a_full_disk_spoils_neither_the_repository_nor_a_file_that_is_being_mended(shop):
    files = {"a": LARGE, "n" * 255: LARGE}
    shop.publish(files)
    published = files_in(shop.repository)
    with full_disk(100_000), pytest.raises(OSError, match="too large"):
        publishing.publish(shop.source, shop.repository, PUBLISHER)
    assert files_in(shop.repository) == published
    shop.update()
    (shop.content().path / "a").unlink()
    with full_disk(100_000):
        shop.refused("too large")
    assert shop.update() == files
