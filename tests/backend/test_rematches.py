"""Playing again with the same players, and a lobby's details."""

import pytest
from arena import Arena
from backend_instances import error_of
from live_matches import V1, V2, Player, Server, pass_time, rows, seat, serve
from matchmaking import Duel, listed, matched
from support import play_until

import tickwire as tw


def played(site, count=2, **server):
    server = serve(site, server, size=count // 2)
    players = [Player(site) for _ in range(count)]
    match = seat(*players)
    server.admit(match["id"], *players)
    site.server(f"PUT /results/{match['id']}", {})
    server.lose(*players)
    return server, match, players


@pytest.mark.slow
def test_a_rematch_keeps_teams_and_details_and_can_take_over_the_same_server(site):
    server, _ = listed(site, Duel)
    host, guest = site.signed_in(), site.signed_in()
    guest.join_group(host.new_lobby("Arena", details={"map": "dunes"}).result().code)
    guest.set_ready().result()
    ids = set()
    for calls in (
        lambda: (host.find_match("duel"), guest.wait_for_match()),
        lambda: (host.rematch(), guest.rematch()),
    ):
        found = [call.result(30) for call in calls()]
        clients = [site.exits.enter_context(tw.connect(Arena, each.ticket)) for each in found]
        play_until(lambda clients=clients: all(each.connected for each in clients), *clients)
        ids.add(id := found[0].id)
        assert (found[1].id, found[1].teams) == (id, [[host.account], [guest.account]])
        assert (
            found[1].details == server.game.backend.match_details(id).result() == {"map": "dunes"}
        )
    assert len(ids) == 2
    site.credential("other")(f"GET /matches/{id}/details", expect=404)

    asking = host.rematch()
    guest.decline_rematch()
    assert error_of(asking) == "no_rematch"


def test_it_begins_when_all_have_asked_and_changes_no_rating(site):
    _, match, players = played(site, 4)
    for number, player in enumerate(players[:3]):
        assert len(player("PUT /rematch", {})["waiting_for"]) == 3 - number
    assert "rematch" in players[3].notices() and players[3].beat()["interval"] == 3
    again = {"of": match["id"]}
    play_until(lambda: all([player("PUT /rematch", again)["match"] for player in players]))
    rematch = matched(players[0])
    assert (rematch["teams"], rematch["id"] != match["id"]) == (match["teams"], True)
    site.server(f"PUT /results/{rematch['id']}", {"ranks": [1, 2]})
    assert rows(site, "ratings") == []
    Player(site)("PUT /rematch", again, 404)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("DELETE /rematch", "has declined"),
        ("DELETE /matchmaking/match", "has left"),
        ("POST /account/delete", "has left"),
        ("search", "has left"),
        ("close", "has gone away"),
        ("crash", "has gone away"),
        ("say nothing", "has not answered"),
    ],
)
def test_it_fails_as_soon_as_one_will_not_play(site, how, words):
    _, _, (red, blue) = played(site)
    red("PUT /rematch", {})
    told = len(red.notices())
    {
        "search": blue.search,
        "close": lambda: blue(f"DELETE /presence/{blue.client}"),
        "crash": lambda: pass_time(site, 14, red),
        "say nothing": lambda: pass_time(site, 61, red, blue),
    }.get(how, lambda: blue(how))()
    refusal = red("PUT /rematch", {}, 409)
    assert (refusal["error"], words in refusal["message"]) == ("no_rematch", True)
    assert red.notices()[told:] == ["rematch"]
    if "account" not in how:
        blue("PUT /rematch", {}, 409)


@pytest.mark.slow
def test_one_can_still_back_out_while_it_waits_for_a_server(site):
    server, _, (red, blue) = played(site)
    server.beat(rooms=0)
    assert [each("PUT /rematch", {})["state"] for each in (red, blue)] == ["waiting"] * 2
    blue("DELETE /matchmaking")
    assert (red("PUT /rematch", {}, 409)["error"], red.state) == ("no_rematch", "idle")


@pytest.mark.slow
def test_it_is_played_on_a_server_of_the_players_version(site):
    old, match, (red, blue) = played(site, version=V1)
    new = Server(site, version=V2)
    old.beat(draining=True)
    pass_time(site, 32, old, new, red, blue)
    assert red("PUT /rematch", {}, 426)["error"] == "update"
    again = {"of": match["id"], "version": V2}
    play_until(lambda: all([each("PUT /rematch", again)["match"] for each in (red, blue)]))
    assert [each.server for each in rows(site, "matches") if each.server] == [new.id]
