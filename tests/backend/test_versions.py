"""A client is paired only with servers and players of its own version."""

import re

import pytest
from arena import Arena
from backend_instances import error_of
from live_matches import V1, V2, Player, Server, pass_time, rows, seat, serve
from matchmaking import listed, matched, teams_of
from support import play_until
from typer.testing import CliRunner

import tickwire as tw
from tickwire.backend import Online, Queue
from tickwire.backend.service import rounds
from tickwire.tools.cli import app


def release(version, **more):
    return type("Game", (Arena, Online), {"game_version": version, **more})


@pytest.mark.slow
def test_in_a_rolling_release_everyone_can_join_the_server_that_they_are_sent_to(site):
    games = [release(version, queue=Queue(name="duel")) for version in "12"]
    for game in games:
        listed(site, game)
    searches = []
    for game in games * 2:
        backend = site.client(game=game)
        backend.sign_in()
        searches.append((game, backend.find_match("duel")))
    clients = [site.exits.enter_context(tw.connect(g, s.result(30).ticket)) for g, s in searches]
    play_until(lambda: all(client.connected for client in clients), *clients)
    assert error_of(site.signed_in().find_match("duel", game=release("0"))) == "update"
    listing = CliRunner().invoke(app, ["servers", "--backend", site.url]).output
    assert re.search(r" 1 \(\d+-", listing) and re.search(r" 2 \(\d+-", listing)


def test_lists_and_tickets_are_for_the_clients_version(site):
    old, new = release("1"), release("2")
    (_, first), (_, second) = listed(site, old), listed(site, new)
    anyone, backend = site.signed_in(), site.client(game=new)
    backend.sign_in()
    for call in (backend.servers(), backend.servers("Game"), anyone.servers(new)):
        assert [(each.id, each.game_version) for each in call.result()] == [(second.id, "2")]
    assert len(anyone.servers("Game").result()) == 2
    assert backend.servers(region="nowhere").result() == anyone.servers(Arena).result() == []
    assert error_of(anyone.servers(release("0"))) == error_of(backend.ticket(first.id)) == "update"
    assert backend.ticket(first.id, game=old).result().ticket
    with pytest.raises(TypeError, match=r"subclass of tw\.Game"):
        site.client().find_match("duel", game="Game")


def test_a_group_has_one_version(site):
    old, new = release("1"), release("2")
    host, other, anyone = site.signed_in(), site.signed_in(), site.signed_in()
    code = host.new_lobby(old).result().code
    assert [len(other.lobbies(game).result()) for game in (old, new, "Game")] == [1, 0, 1]
    assert error_of(other.join_group(code, game=new)) == "update"
    anyone.join_group(code).result()
    host.leave_group().result()
    assert len(other.join_group(code, game=new).result().members) == 2
    assert error_of(host.join_group(anyone.new_party(game=new).result().code, game=old)) == "update"


@pytest.mark.parametrize("how", ["full", "draining", "restarting"])
def test_a_version_whose_servers_are_busy_or_briefly_away_waits(site, how):
    old = serve(site, {"version": V1, "rooms": 0 if how == "full" else 9}, teams=1)
    new, player = Server(site, version=V2, game_version="2.0"), Player(site, version=V1)
    if how == "restarting":
        site.server(f"DELETE /servers/{old.id}")
    alive = [new, player] if how == "restarting" else [old, new, player]
    old.fields["draining"] = how == "draining"
    pass_time(site, 16, *alive)
    player.search()
    assert (rounds.run(site.database), player.state) == (0, "waiting")
    pass_time(site, 16, *alive)
    if how != "full":
        refusal = player.search(426)
        assert (refusal["error"], "version 2.0" in refusal["message"]) == ("update", True)
    old.beat(rooms=9, draining=False)
    seat(player)
    assert [match.server for match in rows(site, "matches")] == [old.id]


def test_each_version_keeps_its_own_rules_and_players(site):
    for version, size in ((V1, 1), (V2, 2)):
        site.server("PUT /queues", {"name": "q", "teams": 1, "size": size}, version=version)
        Server(site, version=version)
    first, old, unknown = Player(site, version=V2), Player(site, version=V1), Player(site)
    first.search(), unknown.search()
    assert teams_of(seat(old)) == [[old.id]]
    second = Player(site, version=V2)
    assert teams_of(seat(first, second)) == [sorted([first.id, second.id])]
    assert unknown.state == "waiting"


def test_a_client_that_names_no_game_plays_with_all_while_there_is_one_version(site):
    serve(site, {"version": V1})
    red, blue = Player(site, version=V1), Player(site)
    assert teams_of(seat(red, blue)) == sorted([[red.id], [blue.id]])


@pytest.mark.slow
def test_a_player_who_updates_is_not_sent_back_to_their_old_match(site):
    serve(site, {"version": V1}, teams=1)
    new, player = Server(site, version=V2), Player(site, version=V1)
    before, player.version = seat(player)["id"], V2
    assert seat(player)["id"] != before
    assert {m.id: m.server for m in rows(site, "matches")}[matched(player)["id"]] == new.id
