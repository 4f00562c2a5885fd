"""A seat that is given up is offered to those who are searching."""

import pytest
from arena import Arena
from live_matches import V1, V2, Player, Server, pass_time, rows, seat, serve
from matchmaking import listed, matched, teams_of
from support import failure, play_until

import tickwire as tw
from tickwire.backend import Online, Queue
from tickwire.backend.service import rounds
from tickwire.backend.service.matcher import Opening, Searcher, fill_openings


class Coop(Arena, Online):
    max_players = 2
    queue = Queue(name="coop", teams=1, size=2, backfill=True)


def playing(site, count, server=(), **rules):
    """A server whose only room has a full match."""
    server = serve(site, {"rooms": 1, **dict(server)}, **{"backfill": True, **rules})
    players = [Player(site, version=server.fields.get("version")) for _ in range(count)]
    match = seat(*players)
    server.admit(match["id"], *players)
    by_id = {player.id: player for player in players}
    return server, match["id"], [[by_id[each["id"]] for each in team] for team in match["teams"]]


def quit_match(server, *players):
    for player in players:
        player("DELETE /matchmaking/match")
    server.lose(*players)


def is_left_waiting(site, player):
    player.search()
    rounds.run(site.database)
    return player.search()["state"] == "waiting" and "confirm" not in player.notices()[-1:]


@pytest.mark.slow
def test_the_newcomer_gets_the_seat_even_if_the_leaver_stays_connected(site):
    server, _ = listed(site, Coop)
    stays, quits, newcomer = (site.signed_in() for _ in range(3))
    found = [call.result(30) for call in [each.find_match("coop") for each in (stays, quits)]]
    clients = [site.exits.enter_context(tw.connect(Arena, match.ticket)) for match in found]
    play_until(lambda: all(client.connected for client in clients), *clients)
    search = newcomer.find_match("coop")
    quits.leave_match().result()
    assert failure(clients[1]).reason == "the seat has been given up"
    play_until(lambda: search.done, clients[0])
    with tw.connect(Arena, search.result().ticket) as client:
        play_until(lambda: client.connected, client, clients[0])
        tickets = [player.ticket for player in server.call(lambda game: game.players).result()]
    assert {(each.match, each.players) for each in tickets} == {(found[0].id, 2)}
    assert search.result().teams == [[stays.account, newcomer.account]]


def test_a_party_takes_seats_only_on_one_team_and_the_result_may_name_everyone(site):
    server, match, (reds, blues) = playing(site, 4, size=2)
    leader, friend = Player(site), Player(site)
    friend("POST /group/join", {"code": leader("POST /parties", {})["code"]})
    quit_match(server, reds[0], blues[0])
    assert is_left_waiting(site, leader)
    assert is_left_waiting(site, reds[0]), "nobody is sent back to the match that they left"
    quit_match(server, blues[1])
    play_until(lambda: friend.beat() and leader.search()["match"])
    assert {each["id"] for each in matched(friend)["teams"][1]} == {leader.id, friend.id}
    site.server("PUT /boards", {"name": "wins"})
    scores = {"wins": {each.id: 1 for each in (blues[0], leader)}}
    assert site.server(f"PUT /results/{match}", {"ranks": [1, 2], "scores": scores})["counted"]


def test_a_team_is_rated_at_its_true_size_and_leaving_dodges_no_loss(site):
    server, match, ((red,), (blue,)) = playing(site, 2)
    quit_match(server, blue)
    seat(newcomer := Player(site))
    site.server(f"PUT /results/{match}", {"ranks": [1, 2]})
    change = {row.account: row.mu - 25 for row in rows(site, "ratings")}
    assert change[blue.id] == change[newcomer.id] == pytest.approx(-change[red.id])
    assert 2 < change[red.id] < 3


def test_one_who_has_left_the_server_can_come_back_until_their_seat_is_taken(site):
    server, match, ((red,), (blue,)) = playing(site, 2)
    newcomer = Player(site)
    server.lose(blue)
    assert is_left_waiting(site, newcomer)
    assert blue.search()["match"]["id"] == match
    pass_time(site, 8, server, newcomer)
    assert is_left_waiting(site, newcomer)
    server.admit(match, blue), server.lose(blue)
    pass_time(site, 6, server, newcomer)
    assert teams_of(seat(newcomer)) == sorted([[red.id], [newcomer.id]])
    assert (blue.state, server.admit(match, blue)["unseated"]) == ("idle", {blue.id: match})


@pytest.mark.slow
def test_a_seat_is_offered_again_if_the_newcomer_does_not_confirm_or_come(site):
    server, match, ((red,), (blue,)) = playing(site, 2)
    quit_match(server, blue)
    crashed = Player(site)
    crashed.search()
    play_until(lambda: "confirm" in crashed.notices())
    pass_time(site, 6, server)
    seat(absent := Player(site))
    absent("DELETE /matchmaking/match")
    assert server.beat()["cancelled"] == []
    assert teams_of(seat(last := Player(site))) == sorted([[red.id], [last.id]])
    assert [each.id for each in rows(site, "matches")] == [match]


@pytest.mark.slow
@pytest.mark.parametrize("why", ["locked", "draining", "version", "no backfill", "a result"])
def test_no_seat_is_offered(site, why):
    server, match, ((_,), (blue,)) = playing(
        site, 2, {"version": V1}, backfill=why != "no backfill"
    )
    quit_match(server, blue)
    server.beat(locked=[match] * (why == "locked"), draining=why == "draining")
    if why == "version":
        Server(site, version=V2, rooms=0)
    if why == "a result":
        site.server(f"PUT /results/{match}", {})
    assert is_left_waiting(site, newcomer := Player(site, version=V2 if why == "version" else V1))
    if why == "locked":
        server.beat(locked=[])
        assert seat(newcomer)["id"] == match


def test_openings_go_by_waiting_time_skill_and_region():
    def filled(*entries):
        openings = [Opening("low", "eu", 10, [1], ()), Opening("high", "us", 30, [0, 1], ())]
        found = fill_openings(Queue(name="q"), entries, openings, ["eu", "us"])
        return [(entry.id, opening.id, team) for entry, opening, team in found]

    def entry(id, skill, waited=0, **pings):
        return Searcher(id, [id], skill, waited, pings)

    assert filled(entry("a", 30), entry("b", 28, 1), entry("c", 20)) == [("b", "high", 1)]
    assert filled(entry("a", 19, 30)) == [("a", "low", 0)]
    assert filled(entry("a", 30, eu=10, us=200)) == []
