"""The backend as a process, and its database over the years."""

import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import sqlite3
import sys
import time
from pathlib import Path

import httpx
import pytest
import trustme
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from backend_instances import Instance, at_once, error_of
from paths import STORED
from support import play_until, running, tickwire
from typer.testing import CliRunner

from tickwire.backend import Backend, Board, Content, ServerBackend
from tickwire.backend.service.database import VERSION_TABLE, Database, sqlite_url
from tickwire.backend.service.schema import metadata
from tickwire.demos.fleet.rules import SQUARES, Fleet
from tickwire.net.tls import Certificate
from tickwire.tools.bench import room_growth
from tickwire.tools.bench.backend_growth import growth
from tickwire.tools.cli import app


@contextlib.contextmanager
def backend(folder, *options):
    with running(
        "backend", "--data", folder / "data", *options, until="Backend: .*\n", cwd=folder
    ) as (process, said):
        yield process, re.search(r"https?://[\d.:]+", said)[0]


def admin(folder, *arguments):
    result = CliRunner().invoke(
        app, ["admin", *map(str, arguments), "--data", str(folder / "data")]
    )
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result.output.strip()


@pytest.mark.processes
def test_after_kill_9_every_acknowledged_write_and_every_match_is_there(database_url, tmp_path):
    acknowledged, options = [], ("--database", database_url)
    with backend(tmp_path, *options) as (process, url), contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(Backend(url, tmp_path / f"{n}.session", patience=0))
            for n in range(6)
        ]
        server = stack.enter_context(
            ServerBackend(url, (tmp_path / "data/server.token").read_text(), patience=0)
        )
        server.declare(Board(name="n", keep="sum", players_write=True)).result()
        for client in clients:
            client.sign_in()
            match = client.new_turn_match("fleet").result()
        match = clients[4].move(clients[4].turn_match(match.id).result(), "c3").result()

        def write(number):
            with contextlib.suppress(Exception):
                for n in itertools.count():
                    clients[number].save(f"key {n % 50}", n).result()
                    acknowledged.append((number, n, clients[number].submit("n", 1).result().value))

        def kill():
            play_until(lambda: len(acknowledged) > 60)
            process.kill()

        at_once([kill, *(lambda number=number: write(number) for number in range(6))])
    with backend(tmp_path, *options) as (_, again):
        for number in range(6):
            session = tmp_path / f"{number}.session"
            session.write_text(session.read_text().replace(url, again))
            with Backend(again, session) as client:
                client.sign_in()
                mine = [(n, total) for who, n, total in acknowledged if who == number]
                assert all(client.load(f"key {n % 50}").result().value >= n for n, _ in mine)
                assert client.statistics().result().scores.get("n", 0) - len(mine) in (0, 1)
                if number == 4:
                    assert client.turn_match(match.id).result().view == match.view


def test_the_migrations_make_the_schema_that_the_code_expects(database_url):
    with contextlib.closing(Database(database_url, time.time)) as database:
        with database.engine.connect() as link:
            context = MigrationContext.configure(link, opts={"version_table": VERSION_TABLE})
            assert compare_metadata(context, metadata) == []
        database.write(
            lambda db: db.connection.exec_driver_sql(
                f"UPDATE {VERSION_TABLE} SET version_num = '999'"
            )
        )
    with pytest.raises(ValueError, match="needs a newer Tickwire"):
        Database(database_url, time.time)


@pytest.mark.parametrize("revision", [1, 2, 3, 4])
def test_what_each_version_stored_opens_whole(tmp_path, revision):
    """The files in `stored` are never made again."""
    with contextlib.closing(sqlite3.connect(tmp_path / "backend.db")) as link:
        link.executescript((STORED / "backend" / f"backend-{revision}.sql").read_text("utf-8"))
    instance = Instance(
        sqlite_url(tmp_path / "backend.db"), lambda: 1.8e9, [Fleet()], STORED / "backend"
    )
    session = (
        (STORED / "backend" / "player-1.json")
        .read_text()
        .replace("http://127.0.0.1:1", instance.url)
    )
    (tmp_path / "session").write_text(session)
    with Backend(instance.url, tmp_path / "session") as guest, Backend(instance.url) as red:
        red.log_in("red", "long enough")
        assert red.load("save").result().value == {"level": 3}
        assert red.around_me("wins").result().scores[0].value == 7
        if revision >= 4:
            assert red.wallet().result() == {"gold": 70} and len(red.ledger().result()) == 2
            assert [each.shown_name for each in red.friends().result()] == ["Blue Jay"]
            assert [each.text for each in red.messages("Blue").result()] == ["good game"]
        guest.sign_in()
        (match,) = guest.turn_matches().result()
        assert guest.turn_match(match.id).result().view["their_shots"] == ["c3"]
    root = json.loads((STORED / "backend" / "content-1" / "1.root.json").read_text())
    (key,) = root["signed"]["keys"].values()
    content = Content(
        f"{instance.url}/v1/content/content-1", key["keyval"]["public"], tmp_path / "game"
    )
    assert (content.update().result() / "maps/a.txt").read_text() == "dunes"
    instance.close()


def test_an_operators_day(tmp_path):
    with backend(tmp_path) as (process, url), Backend(url) as red:
        red.register("Red", "long enough")
        red.save("save", 1).result()
        assert "Wrote" in admin(tmp_path, "backup", tmp_path / "copy.db")
        assert "exists" in admin(tmp_path, "backup", tmp_path / "copy.db")
        red.save("save", 2).result()

        assert "banned" in admin(tmp_path, "ban", "RED", "--hours", 1)
        assert error_of(red.load("save")) == "banned"
        admin(tmp_path, "ban", red.account.id, "--lift")
        password = admin(tmp_path, "reset-password", "red")
        assert error_of(red.load("save")) == "unauthorized"
        red.log_in("Red", password).result()
        assert "no account Blue" in admin(tmp_path, "ban", "Blue")

        with ServerBackend(url, admin(tmp_path, "tokens", "--add", "eu-1")) as server:
            server.declare(Board(name="wins")).result()
            assert admin(tmp_path, "tokens", "--revoke", "eu-1").split() == ["first", "trusted"]
            assert error_of(server.declare(Board(name="wins"))) == "unauthorized"

        waiting = http.client.HTTPConnection(url.removeprefix("http://").rstrip("/"), timeout=60)
        waiting.request(
            "GET", "/v1/notices?wait=30", None, {"Authorization": f"Bearer {red.token}"}
        )
        red.records().result()
        if os.name != "nt":
            process.terminate()
            assert process.wait(20) == 0
            assert {path.name for path in (tmp_path / "data").iterdir()} == {
                "backend.db",
                "content",
                "server.token",
            }
            assert all(
                path.stat().st_mode & 0o077 == 0
                for path in (tmp_path / "copy.db", *(tmp_path / "data").glob("*.*"))
            )
    waiting.close()
    restored = Instance(sqlite_url(tmp_path / "copy.db"), time.time, [])
    with Backend(restored.url) as red:
        red.log_in("Red", "long enough")
        assert red.load("save").result().value == 1
    restored.close()


def test_tls_with_a_certificate_that_is_renewed(certificate, tmp_path):
    options, trust = certificate
    instance = Instance(
        sqlite_url(tmp_path / "a.db"), time.time, [], None, Certificate(*options.values())
    )

    def sign_in(**tls):
        with Backend(instance.url.replace("http", "https"), patience=0, **tls) as client:
            return client.sign_in()

    assert sign_in(tls=trust).result().name is None
    assert error_of(sign_in()) == "unreachable"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        options["key"]
    )
    shutil.copy(options["key"], options["certificate"])
    os.utime(options["key"], (1, 1))
    assert error_of(sign_in(tls=trust)) == "unreachable"
    instance.close()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["backend", "--public"], "--public needs --cert"),
        (["backend", "--database", "mysql://a/b"], "must be PostgreSQL or an SQLite file"),
        (["backend", "--database", "nonsense"], "postgresql://USER"),
        (
            ["backend", "--database", "postgresql://me:hunter2@127.0.0.1:1/a"],
            "cannot use the database a on",
        ),
        (["backend", "--database", "sqlite:///notes.txt"], "not a database"),
        (["backend", "--rules", "arena:Arena"], "has no Rules named Arena"),
        (["admin", "tokens"], "there is no database"),
        (["publish", "missing"], "missing"),
    ],
)
def test_mistakes_get_a_line(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    Path("notes.txt").write_text("my notes " * 100)
    result = CliRunner().invoke(
        app, [*arguments, *["--port", "0"] * (arguments[0] == "backend"), "--data", "data"]
    )
    assert (result.exit_code, words in result.output, "hunter2" in result.output) == (
        1,
        True,
        False,
    ), result.output
    assert Path("notes.txt").read_text() == "my notes " * 100


@pytest.mark.slow
def test_the_benchmark_of_rooms_checks_itself_and_gives_ratios():
    results = room_growth.growth(None, 800)
    assert len(results) == 8 and all(each.ratio > 0 for each in results.values())


def test_the_benchmark_checks_itself_and_gives_ratios():
    results = growth(None, scores=2000, waiting=3000)
    assert [each.sizes for each in results.values()] == [(200, 2000), (300, 3000)]
    assert all(
        each.ratio == each.milliseconds[1] / each.milliseconds[0] for each in results.values()
    )


@pytest.mark.skipif(os.name == "nt", reason="moves the settings folder as Unix does")
@pytest.mark.processes
def test_saucers_and_fleet_as_a_user_plays_them(tmp_path):
    home = {"XDG_CONFIG_HOME": str(tmp_path), "HOME": str(tmp_path)}

    def demo(*arguments, typed=""):
        options = {"env": os.environ | home, "input": typed, "start_new_session": True}
        return tickwire("demo", *arguments, "--backend", url, **options)

    with backend(tmp_path) as (_, url):
        assert "no Saucers server" in demo("--headless").stderr
        serve = (
            "serve",
            "tickwire.demos.saucers.ranked:Ranked",
            "--backend",
            url,
            "--name",
            "Moon\u202e",
        )
        with running(*serve, "--token-file", "data/server.token", until="\n.*\n", cwd=tmp_path):
            play_until(lambda: httpx.get(f"{url}/v1/servers").json())
            assert re.search(
                r"Moon\\u202e +Saucers +default +0/16 +\d+ ms +queue saucers",
                tickwire("servers", "--backend", url).stdout,
            )
            said = demo(
                "--headless", "--seconds", 1, "--account", "Red", typed="long enough\n" * 2
            ).stdout
            assert re.search(
                r"Signed in as Red.*Played.*Leaderboard\s+1 +Red +\d+ +\(you\)", said, re.DOTALL
            )

        with Backend(url) as blue:
            blue.register("Blue", "long enough")
            match = blue.new_turn_match("fleet", [blue.find_account("red").result().id]).result()

            def shoot():
                while not (state := blue.turn_match(match.id).result()).seats[0].rank:
                    if state.my_turn:
                        blue.move(
                            state, next(s for s in SQUARES if s not in state.view["my_shots"])
                        ).result()
                    else:
                        blue.notices(5).result()
                return state.seats[1].rank

            typed = "zz\n" + "\n".join(f" {square.upper()}" for square in reversed(SQUARES))
            rank, result = at_once([shoot, lambda: demo("fleet", typed=typed + "\n")])
    assert ("You won" if rank == 1 else "You lost") in result.stdout
    assert "Signed in as Red" in result.stdout
