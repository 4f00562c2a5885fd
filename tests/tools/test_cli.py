import gzip
import json
import math
import os
import re
import sys

import pytest
from arena import Arena
from paths import HELPERS
from support import play_until, running, tickwire

import tickwire as tw


def serving(*options, **environment):
    return running("serve", "arena:Arena", *options, until="\n.*\n", cwd=HELPERS, **environment)


def test_serve_plays_and_says_goodbye_when_told_to_stop():
    with serving() as (process, said):
        client = tw.connect(Arena, re.search(r"127\.0\.0\.1:\d+", said)[0])
        play_until(lambda: client.connected, client)
        if os.name != "nt":
            process.terminate()
            with pytest.raises(tw.Disconnected, match="shut down"):
                play_until(lambda: False, client)
            assert process.wait(10) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="moves the settings folder as Linux does")
def test_a_public_servers_invite_works_and_outlives_a_restart(tmp_path):
    keys = set()
    for _ in range(2):
        options = ("--public", "--address", "127.0.0.1")
        with serving(*options, XDG_CONFIG_HOME=str(tmp_path), TICKWIRE_PASSWORD="pw") as (_, said):
            invite = re.search(r"tickwire://\S+", said)[0]
            with tw.connect(Arena, invite, password="pw") as client:
                play_until(lambda: client.connected, client)
            keys.add(invite[-52:])
    assert len(keys) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["serve", "tickwire.testing"], "defines no games"),
        (["serve", "arena:1"], "MODULE:CLASS"),
        (["serve", "nowhere:Arena"], "no module nowhere"),
        (["serve", "./arena.py:Ship"], "its games are Arena"),
        (["serve", "arena:Arena", "--key-file", "arena.py"], "not a key file"),
        (["demo", "--headless", "--join", "host:port"], "from 1 to 65535"),
        (["demo", "--headless", "--link", "grim"], "perfect, typical"),
        (["bench", "replay", "missing.csv"], "missing.csv: No such file"),
        (["bench", "replay", "arena.py"], "needs a header"),
    ],
)
def test_mistakes_get_a_line_and_no_traceback(arguments, words):
    result = tickwire(*arguments, cwd=HELPERS)
    assert result.returncode == 1
    assert re.fullmatch(f"error: .*{words}.*\n", result.stderr)


def test_a_busy_port():
    with tw.Server(Arena, 0) as server:
        result = tickwire("serve", "arena:Arena", "--port", server.port, cwd=HELPERS)
    assert (result.returncode, "already in use" in result.stderr) == (1, True)


def test_doctor():
    report = json.loads(tickwire("doctor", "--json").stdout)
    assert isinstance(report["compiled"], bool)
    assert report["python"] in tickwire("doctor").stdout


@pytest.mark.parametrize("link", ["perfect", "bad"])
def test_bench_replay_with_gaps_respawns_and_uneven_ticks(tmp_path, link):
    rows = [
        f"{tick},{entity},{round(math.sin(tick / 9 + entity) * 400) / 4},{entity},{tick * 7 % 360}"
        for tick in range(200)
        for entity in (1, 2 + tick // 50)
        if tick % 11
    ]
    text = "\n".join(["tick,entity,x,y,yaw", *rows])
    (tmp_path / "match.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "match.ticks.csv.gz").write_bytes(gzip.compress(b"tick,time_ms\n0,0\n199,9950"))
    result = tickwire("bench", "replay", tmp_path / "match.csv.gz", "--link", link, "--json")
    report = json.loads(result.stdout)
    assert (report["step"], report["yaw_step"], report["tick_rate"]) == (0.25, 1, 20)
    assert report["entities"] == pytest.approx(200, abs=2)
    assert report["values_checked"] > 100_000
    assert report["values_wrong"] == 0


def test_quake_takes_at_most_four_bytes_an_entity_a_tick(outside_data):
    file = outside_data("movement/quake_4on4.csv.gz")
    report = json.loads(tickwire("bench", "replay", file, "--seconds", 30, "--json").stdout)
    assert (report["step"], report["yaw_step"]) == (1 / 8, 360 / 65536)
    assert (report["values_wrong"], report["values_late"]) == (0, 0)
    assert report["bytes_per_entity_tick"] <= 4.0
