"""The examples of the backend's pages, run against a real one."""

import re
import sys
import time
import types
from pathlib import Path

from arena import Arena
from backend_instances import at_once
from paths import DOCS
from support import play_until

import tickwire as tw
from tickwire.backend import Agent
from tickwire.backend.content.publishing import publish


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.S)


def run(code, **scope):
    exec(code, scope := {"draw_spinner": lambda: time.sleep(0.01), "__name__": "example", **scope})
    return scope


def test_saving_matchmaking_and_a_ranked_server(site, tmp_path, monkeypatch):
    (saving, ranked, *_), searching = blocks("backend"), blocks("matchmaking")[0]
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        run(saving, URL=site.url)["backend"].close()
    red, blue = site.client("player.session"), site.signed_in()
    red.sign_in()
    assert red.load("save").result().value == {"level": 2}

    monkeypatch.setitem(sys.modules, "arena", arena := types.ModuleType("arena"))
    exec(blocks("guide")[0], vars(arena))
    server = tw.Server(run(ranked)["Ranked"], 0)
    with Agent(server, site.url, site.server.token) as agent, server.start():
        play_until(lambda: agent.listed)
        searches = (
            lambda b=each: run(searching, backend=b, Arena=arena.Arena) for each in (red, blue)
        )
        clients = [scope["client"] for scope in at_once(searches)]
        play_until(lambda: all(client.connected for client in clients), *clients)
        server.call(lambda game: setattr(game.world.all(arena.Ship)[0], "health", 0))
        play_until(lambda: red.top("wins").result().scores)
        for client in clients:
            client.close()
    assert [score.value for score in red.top("wins").result().scores] == [1]


def test_nim(site, monkeypatch):
    rules, playing, _ = blocks("turns")
    for instance in site.instances:
        monkeypatch.setitem(instance.service.rules, "nim", run(rules)["Nim"]())
    ends = at_once(
        lambda b=each: run(playing, backend=b) for each in (site.signed_in(), site.signed_in())
    )
    assert sorted(end["match"].seats[end["match"].seat].rank for end in ends) == [1, 2]


def test_updating(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("assets").mkdir()
    Path("assets/a").write_text("hi")
    key = publish(Path("assets"), site.content / "assets", tw.Identity()).key
    scope = run(*blocks("updates"), URL=site.url, KEY=key, draw_bar=lambda share: time.sleep(0.01))
    assert (scope["folder"] / "a").read_text() == "hi"


def test_a_join_code(site):
    hosting, joining = (
        each.replace("https://play.example.org", site.url) for each in blocks("codes")
    )
    scope = {"tw": tw, "Arena": Arena}
    with run(hosting.replace("Arena,", "Arena, 0,"), **scope)["host"] as host:
        typed = host.code.lower().replace("-", " ")
        with run(joining.replace("k7qm 2xwd", typed), **scope)["client"] as client:
            play_until(lambda: client.connected, host, client)
