"""The examples of the page on matchmaking, run against a real backend."""

import re
import time

import pytest
from arena import Arena
from backend_instances import at_once
from matchmaking import Duel, listed
from paths import DOCS
from support import play_until

import tickwire as tw

SEARCH, SEARCH_ON, REMATCH = re.findall(
    r"```python\n(.*?)```", (DOCS / "matchmaking.md").read_text("utf-8"), re.S
)


def run(code, backend, **more):
    scope = {"tw": tw, "Arena": Arena, "draw_spinner": lambda: time.sleep(0.01), **more}
    exec(code, scope := scope | {"backend": backend})
    return scope


@pytest.mark.slow
def test_searching_on_after_a_cancelled_match_and_then_a_rematch(site):
    listed(site, Duel)
    red, blue, clients = site.signed_in(), site.signed_in(), []

    def play(client):
        clients.append(site.exits.enter_context(client))
        play_until(lambda: client.connected and len(clients) == 2, client)

    def dodge_and_then_play():
        blue.find_match("duel").result(30)
        play_until(lambda: clients and clients[0].connected)
        blue.leave_match()
        with run(SEARCH, blue)["client"] as client:
            play_until(
                lambda: client.connected and len(clients) == 2 and clients[1].connected, client
            )

    at_once([lambda: run(SEARCH_ON, red, play=play), dodge_and_then_play])
    assert "the match was cancelled" in str(clients[0].error)
    first, second = at_once(lambda each=each: run(REMATCH, each)["match"] for each in (red, blue))
    assert first.id == second.id
