"""A match that is empty waits for the players who are still loading, but not for ever."""

import pytest
from arena import Arena
from matchmaking import Duel, matched
from support import play_until

import tickwire as tw
from tickwire.backend import Agent, agent
from tickwire.backend.service import tables
from tickwire.cluster import agones

KINDS = ["plain", "rooms", pytest.param("workers", marks=pytest.mark.processes)]


def has_stopped(server):
    try:
        server.occupancy()
    except tw.UsageError:
        return True
    return False


class Duelling:
    """A real server with its agent, and two players who have been matched on it."""

    def __init__(self, site, kind):
        self.site, workers = site, int(kind == "workers")
        self.server = (
            tw.Server(Duel, 0) if kind == "plain" else tw.RoomServer(Duel, 0, workers=workers)
        )
        listing = site.exits.enter_context(Agent(self.server, site.url, site.server.token))
        site.exits.enter_context(self.server.start())
        play_until(lambda: listing.listed)
        self.red, self.blue = site.player(), site.player()
        for player in (self.red, self.blue):
            player("PUT /matchmaking", {"queue": "duel"})
        self.id = matched(self.blue)["id"]

    def row(self, table):
        return self.site.database.read(lambda db: db.find(table))[0]

    @property
    def is_open(self):
        return self.row(tables.matches).server is not None

    def visit(self, player):
        """Come and go, and wait until the backend has heard of both."""
        with tw.connect(Arena, matched(player)["ticket"]) as client:
            play_until(lambda: client.connected and self.playing == [self.id], client)
        play_until(lambda: self.playing == [])

    @property
    def playing(self):
        return self.row(tables.servers).heartbeat["playing"]

    def let_time_pass(self, seconds):
        """In steps, each with a heartbeat, so that the server stays on the list."""
        for _ in range(seconds // 16):
            self.site.ahead += 16
            play_until(lambda: self.row(tables.servers).expires > self.site.now() + 10)


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    monkeypatch.setattr(agent, "_BEAT_EVERY", 0.05)
    monkeypatch.setattr(agent, "_SEATED_WITHIN", 0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_it_outlasts_its_first_arrival_and_ends_when_all_have_come_and_gone(site, kind):
    duel = Duelling(site, kind)
    duel.visit(duel.red)
    duel.let_time_pass(32)
    assert duel.is_open and matched(duel.red)["id"] == duel.id
    duel.visit(duel.blue)
    play_until(lambda: not duel.is_open)
    assert duel.blue("GET /matchmaking")["state"] == "idle"


def test_it_does_not_wait_for_one_who_has_given_up_their_seat(site):
    duel = Duelling(site, "plain")
    duel.visit(duel.red)
    duel.blue("DELETE /matchmaking/match")
    play_until(lambda: duel.red("GET /matchmaking")["state"] == "idle")


def test_a_draining_server_waits_for_the_last_player_but_not_for_ever(site):
    duel = Duelling(site, "rooms")
    duel.visit(duel.red)
    duel.server.drain()
    duel.let_time_pass(32)
    assert duel.is_open and duel.server.occupancy().result().capacity == 0
    duel.let_time_pass(48)
    site.ahead += 11
    play_until(lambda: not duel.is_open)


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("visitors", [0, 2])
def test_agones_keeps_its_server_for_as_long_as_it_is_open(site, sidecar, kind, visitors):
    duel = Duelling(site, kind)
    with agones.Sidecar(sidecar.server_port).attending(duel.server):
        play_until(lambda: sidecar.state == "Allocated")
        if visitors:
            duel.visit(duel.red)
            calls = len(sidecar.calls)
            play_until(lambda: len(sidecar.calls) > calls + 3)
            assert sidecar.story == ["ready", "allocate"]
            duel.visit(duel.blue)
        else:
            duel.let_time_pass(80)
            site.ahead += 11
        if kind == "rooms":
            play_until(lambda: sidecar.state == "Ready")
        else:
            play_until(lambda: has_stopped(duel.server))
    assert not duel.is_open
