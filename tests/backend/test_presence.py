"""Nothing waits for long on a player who has gone, and an outage counts against nobody."""

import time
from types import SimpleNamespace

import pytest
from arena import Arena
from backend_instances import Instance, error_of
from live_matches import Player, pass_time, rows, seat, serve
from matchmaking import Duel, listed, matched, teams_of
from support import failure, play_until

import tickwire as tw
from tickwire.backend import Backend
from tickwire.backend.service import liveness, outages, rounds, scheduled_tasks, tables
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database


def lobby_of(leader, *others, kind="lobbies"):
    code = leader(f"POST /{kind}", {"game": "Arena"} if kind == "lobbies" else {})["code"]
    for other in others:
        other("POST /group/join", {"code": code})


def members(player):
    return [member["id"] for member in player("GET /group")["members"]]


def test_the_lead_passes_on_and_then_the_lobby_closes(site):
    leader, guest, outsider = Player(site), Player(site), Player(site)
    lobby_of(leader, guest)
    assert (guest.beat()["interval"], outsider.beat()["interval"]) == (3, 10)
    pass_time(site, 14, guest)
    assert members(guest) == [guest.id]
    pass_time(site, 11)
    assert outsider("GET /lobbies", game="Arena") == []


@pytest.mark.parametrize("how", ["close", "log_out", "log_in"])
def test_a_client_says_goodbye(site, how):
    leader, guest = site.signed_in(), Player(site, "Blue")
    code = leader.new_party().result().code
    guest("POST /group/join", {"code": code})
    leader.register("Red", "long enough").result()
    assert len(members(guest)) == 2, "a guest who gets a name is still the same player"
    if call := leader.log_in("Blue", "long enough") if how == "log_in" else getattr(leader, how)():
        call.result()
    assert members(guest) == [guest.id]


def test_another_client_or_a_seat_on_a_server_keeps_a_player_present(site):
    server, player = serve(site, {"queue": None}), Player(site)
    lobby_of(player)
    for number in range(20):
        player(f"PUT /presence/{number:032x}")
    assert len(rows(site, "presence")) <= liveness.MOST_CLIENTS + 1
    player(f"DELETE /presence/{19:032x}")
    server.admit(None, player)
    pass_time(site, 32, server)
    assert len(rows(site, "groups")) == 1
    server.lose(player)
    play_until(lambda: not rows(site, "groups"))


def test_a_plain_client_is_present_for_30_s_after_a_call(site):
    polls, listens, silent = site.player(), site.player(), site.player()
    lobby_of(silent, polls, listens)
    pass_time(site, 25)
    listens("GET /notices")
    assert len(members(polls)) == 3
    pass_time(site, 25)
    assert members(polls) == [polls.id, listens.id]


@pytest.mark.slow
def test_a_plain_party_outlasts_a_long_match(site):
    server, red, blue = serve(site, teams=1, size=2), site.player(), site.player()
    lobby_of(red, blue, kind="parties")
    red("PUT /matchmaking", {"queue": "q"})
    id = matched(red)["id"]
    pass_time(site, 40, server)
    server.admit(id, red, blue)
    pass_time(site, 40, server)
    server.lose(red, blue)
    pass_time(site, 8)
    assert members(red) == [red.id, blue.id]


def test_a_match_begins_only_when_all_have_confirmed(site):
    server, crashed, red = serve(site), Player(site), Player(site)
    crashed.search(), red.search()
    play_until(lambda: "confirm" in red.notices())
    assert red.search()["state"] == "waiting"
    proposed = rows(site, "matches")[0].created
    pass_time(site, 6, red, server)
    (entry,) = rows(site, "entries")
    assert (entry.accounts, entry.since < proposed) == ([red.id], True)
    assert (crashed.state, crashed.notices()[-1], rows(site, "matches")) == ("idle", "absent", [])
    blue = Player(site)
    assert teams_of(seat(red, blue)) == sorted([[red.id], [blue.id]])


def test_nobody_else_can_speak_for_a_client(site):
    serve(site, teams=1)
    player, other = Player(site), Player(site)
    player.search()
    play_until(lambda: "confirm" in player.notices())
    for method in ("PUT", "DELETE"):
        other(f"{method} /presence/{player.client}")
    player(f"PUT /presence/{other.client}")
    assert player.state == "waiting"
    player.beat()
    assert player.state == "matched"


def test_a_party_is_not_matched_without_one_of_its_members(site):
    serve(site, teams=1, size=2)
    leader, friend = Player(site), Player(site)
    lobby_of(leader, friend, kind="parties")
    leader.search()
    play_until(lambda: "confirm" in leader.notices())
    assert leader.search()["match"] is None
    pass_time(site, 6, leader)
    assert (leader.state, leader.notices()[-1]) == ("idle", "cancelled")


@pytest.mark.slow
def test_a_client_that_was_out_of_touch_goes_on_searching(site):
    server, backend = serve(site), site.signed_in()
    search = backend.find_match("q", region="default")
    play_until(lambda: rows(site, "entries"))

    def was_dropped():
        pass_time(site, 11, server)
        return "absent" in [notice.kind for notice in rows(site, "notices")]

    play_until(was_dropped)
    assert seat(Player(site))["id"] == search.result(30).id


@pytest.mark.parametrize("how", ["crashes", "leaves", "dawdles"])
def test_if_one_never_comes_the_rest_get_their_places_back(site, how):
    server, (there, loading, missing) = serve(site, teams=3), (Player(site) for _ in range(3))
    match, began = seat(there, loading, missing)["id"], site.now()
    server.admit(match, there, *[loading] * (how == "dawdles"))
    if how == "leaves":
        missing("DELETE /matchmaking/match")
    alive = [server, loading, *[missing] * (how == "dawdles")]
    pass_time(site, {"crashes": 16, "leaves": 0, "dawdles": 91}[how], *alive)
    assert server.beat()["cancelled"] == [match]
    assert [each.state for each in (missing, loading, there)] == ["idle", "waiting", "waiting"]
    assert site.server(f"PUT /results/{match}", {"ranks": [1, 2, 3]})
    assert rows(site, "ratings") == []

    later = Player(site)
    later.search(), loading.search()
    assert rounds.run(site.database) == 0, "one who has not asked again is not matched"
    since = {entry.accounts[0]: entry.since for entry in rows(site, "entries")}
    assert since[there.id] < began and since[loading.id] < began < since[later.id]
    assert seat(there, loading, later)["id"] != match


def test_a_match_goes_on_if_its_queue_allows_so_few(site):
    server, players = serve(site, teams=1, size=3, least=2), [Player(site) for _ in range(3)]
    match = seat(*players)["id"]
    players[0]("DELETE /matchmaking/match")
    assert server.admit(match, *players[1:])["cancelled"] == []
    assert matched(players[1])["id"] == match


def test_leaving_just_after_arriving_cancels_nothing(site):
    server, red, blue = serve(site), Player(site), Player(site)
    match = seat(red, blue)["id"]
    blue("DELETE /matchmaking/match")
    assert (server.admit(match, red, blue)["cancelled"], red.state) == ([], "matched")


@pytest.mark.slow
def test_the_player_of_a_cancelled_match_is_told_and_searches_on(site):
    listed(site, Duel)
    red, blue, green = (site.signed_in() for _ in range(3))
    first, second = (call.result(30) for call in [each.find_match("duel") for each in (red, blue)])
    client = tw.connect(Arena, first.ticket)
    play_until(lambda: client.connected, client)
    blue.leave_match().result()
    for ended in (client, tw.connect(Arena, second.ticket)):
        assert "the match was cancelled" in failure(ended).reason
    again = [each.find_match("duel") for each in (red, green)]
    assert again[0].result(30).id == again[1].result(30).id != first.id
    assert error_of(blue.rematch()) == "not_found"


def test_one_whose_server_goes_before_they_come_keeps_their_place(site):
    server, player = serve(site, teams=1), Player(site)
    seat(player)
    site.server(f"DELETE /servers/{server.id}")
    assert (player.state, player.notices()[-1]) == ("waiting", "requeued")
    assert player("PUT /rematch", {}, 409)["error"] == "no_rematch"


@pytest.mark.slow
@pytest.mark.parametrize("what", ["backend", "database"])
def test_an_outage_counts_against_nobody(database_url, monkeypatch, what):
    ahead = 0

    def clock():
        return time.time() + ahead

    instance = Instance(database_url, clock, [])
    with Backend(instance.url, patience=0) as backend, Database(database_url, clock) as database:
        backend.sign_in()
        backend.new_lobby("Arena").result()
        instance.close()
        scheduled_tasks.run(service := Service(database))
        ahead += 600
        if what == "backend":
            database.write(outages.credit_downtime)
        else:
            stalled = SimpleNamespace(monotonic=lambda: time.monotonic() + 600)
            monkeypatch.setattr(outages, "time", stalled)
        for seconds, lobbies in ((0, 1), (8, 1), (12, 0)):
            ahead += seconds
            scheduled_tasks.run(service)
            assert database.read(lambda db: db.count(tables.groups)) == lobbies
