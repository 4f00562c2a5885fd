"""Lobbies, parties, the matchmaker, the server list and tickets, over two instances."""

import dataclasses
import socket

import pytest
from arena import Arena
from backend_instances import at_once, error_of
from matchmaking import Duel, all_matches, listed, matched, teams_of, with_queue
from support import failure, play_until

import tickwire as tw
from tickwire.backend import Queue, match_models
from tickwire.backend.service import notices, tables
from tickwire.testing import Simulation
from tickwire.transport.ticket_signing import TicketIssuer
from tickwire.transport.tickets import SignedTicket, TicketClaims


def test_from_the_queue_through_a_match_to_its_ratings(site):
    server, _ = listed(site, Duel)
    red, blue = site.signed_in("Red"), site.signed_in()
    calls = [each.find_match("duel") for each in (red, blue)]
    red.save("a", "it holds nothing up").result()
    matches = [call.result(60) for call in calls]
    clients = [
        site.exits.enter_context(tw.connect(Arena, f" {match.ticket}\n")) for match in matches
    ]
    play_until(lambda: all(client.connected for client in clients), *clients)
    tickets = {p.account.name: p.ticket for p in server.call(lambda game: game.players).result()}
    assert tickets["Red"].account == tw.types.Account(red.account.id, "Red")
    assert {(t.match, t.team, t.teams, t.players) for t in tickets.values()} == {
        (matches[0].id, n, 2, 2) for n in (0, 1)
    }
    assert "only players whom its backend sends" in failure(tw.connect(Arena, server.invite)).reason

    ranks = [1 + (team != tickets["Red"].team) for team in (0, 1)]
    result = {"ranks": ranks, "scores": {"wins": {red.account.id: 1}}}
    site.credential("other")(f"PUT /results/{matches[0].id}", result, 403)
    site.server(f"PUT /results/{matches[0].id}", {"scores": {"wins": {site.player().id: 1}}}, 422)
    reports = [server.game.backend.report(matches[0].id, **result) for _ in range(2)]
    assert [report.result().counted for report in reports] == [True, False]
    won, lost = (each.statistics().result() for each in (red, blue))
    assert (won.scores, 27 < won.ratings["duel"] < 28, lost.ratings["duel"] < 25) == (
        {"wins": 1},
        True,
        True,
    )

    site.ahead += 8  # so that they are within each other's reach
    calls = [each.find_match("duel") for each in (red, blue)]
    play_until(lambda: len(site.database.read(lambda db: db.find(tables.entries))) == 2, *clients)
    site.ahead += 8
    assert not calls[0].done, "the server still has the last match's players"
    for client in clients:
        client.close()
    assert calls[0].result(60).id != matches[0].id


def test_a_ticket_works_once_for_a_minute_on_one_run_of_one_server(site):
    identity, red = tw.Identity(), site.signed_in("Red")
    (server, agent), (other, _) = listed(site, identity=identity), listed(site)

    def ticket():
        return red.ticket(agent.id).result().ticket

    def refusal(*address, **options):
        error = failure(tw.connect(Arena, *address, **options))
        return error.cause, error.reason

    first = tw.connect(Arena, used := ticket())
    play_until(lambda: first.connected, first)
    assert refusal(used) == ("ticket", "the ticket has been used")
    with tw.connect(Arena, f"tcp://localhost:{server.port}", ticket=ticket()) as second:
        play_until(lambda: second.connected, second)
        assert (failure(first).cause, second.player.id) == ("replaced", 1)
    assert refusal(f"localhost:{other.port}", ticket=ticket())[0] == "key"

    signed = SignedTicket.parse(ticket())
    claims = TicketClaims.decode(signed.body)
    for forged in (
        SignedTicket(signed.signature, signed.body.replace(b"Red", b"Bob")),
        TicketIssuer(bytes(32)).sign(claims),
    ):
        assert "not signed by this server's backend" in refusal(str(forged))[1]
    issuer = site.instances[1].service.issuer
    for change, words in [
        ({"expires": site.now() - 2}, "expired"),
        ({"server": other.invite}, "another server"),
    ]:
        assert words in refusal(str(issuer.sign(dataclasses.replace(claims, **change))))[1]
    assert 55 < claims.expires - site.now() <= 60
    with pytest.raises(ValueError, match="cut short"):
        tw.connect(Arena, used[:-20])
    with pytest.raises(ValueError, match="ticket is never sent over plain"):
        tw.connect(Arena, "ws://game.example", ticket=used)

    unused, port = ticket(), server.port
    server.close()
    listed(site, port=port, identity=identity)
    for each in (used, unused):
        assert "before a restart" in refusal(each)[1]
    assert agent.id not in [each.id for each in red.servers().result()]


def test_a_ticket_for_a_match_that_was_given_up_spoils_no_other(site):
    solo = type("Solo", (Duel,), {"queue": Queue(name="solo", teams=1), "max_players": 1})
    server, _ = listed(site, solo)
    hoarder, honest = site.signed_in(), site.signed_in()
    kept = [hoarder.find_match("solo").result(60).ticket for _ in range(2)]
    hoarder.leave_match().result()
    match = honest.find_match("solo").result(60)
    squatter = tw.connect(Arena, kept[0])
    play_until(lambda: squatter.connected, squatter)
    with tw.connect(Arena, match.ticket) as client:
        play_until(lambda: client.connected, client)
        assert failure(squatter).reason == "the match is over"
        assert failure(tw.connect(Arena, kept[1])).reason == "the ticket's match is over"
        assert server.game.comings == ["join 1", "leave 1", "join 2"]


def test_a_simulated_player_can_have_a_ticket():
    sim, ticket = Simulation(Duel), tw.types.Ticket(tw.types.Account("1", "Red"), match="m", team=1)
    sim.join(ticket=ticket, transport="websocket")
    sim.join()
    sim.run(1)
    assert [player.ticket for player in sim.game.players] == [ticket, None]
    assert sim.game.backend is None


@pytest.mark.parametrize("kind", ["lobbies", "parties"])
def test_twenty_joins_at_once_for_four_seats(site, kind):
    wanted = {"seats": 5} | ({"game": "Arena"} if kind == "lobbies" else {})
    leader, players = site.player(), [site.player() for _ in range(20)]
    code = {"code": leader(f"POST /{kind}", wanted)["code"]}
    answers = at_once(lambda each=each: each("POST /group/join", code, None) for each in players)
    assert sorted(answer.status_code for answer in answers) == [200] * 4 + [409] * 16
    assert len(leader("GET /group")["members"]) == 5


def test_queue_cancel_queue_again_gives_at_most_one_match(site):
    with_queue(site, rooms=99)
    players = [site.player() for _ in range(8)]

    def fidget(player):
        seen = set()
        for line in ("PUT", "DELETE") * 5 + ("PUT",):
            place = player(f"{line} /matchmaking", {"queue": "q"} if line == "PUT" else None)
            seen |= {place["match"]["id"]} if place["match"] else set()
        return seen

    seen = at_once(lambda each=each: fidget(each) for each in players * 2)
    final = [matched(player)["id"] for player in players]
    assert all(ids <= {id} for ids, id in zip(seen, final * 2, strict=True))
    seated = [id for match in all_matches(site) for team in match.teams for id in team]
    assert sorted(seated) == sorted(player.id for player in players)


def test_a_cancelled_or_abandoned_search_matches_nobody(site):
    beat, red, blue = with_queue(site), site.signed_in(), site.player()
    search = red.find_match("q", region="default")
    play_until(lambda: site.database.read(lambda db: db.find(tables.entries)))
    assert (red.cancel_search().result(), error_of(search)) == (None, "cancelled")
    red.find_match("q")
    play_until(lambda: site.database.read(lambda db: db.find(tables.entries)))
    red.close()
    assert site.database.read(lambda db: db.find(tables.entries)) == []
    assert blue("PUT /matchmaking", {"queue": "q"})["state"] == "waiting"
    site.ahead += 31
    play_until(lambda: blue("GET /matchmaking")["state"] == "idle")
    site.server("PUT /servers", beat)
    assert (all_matches(site), error_of(site.signed_in().find_match("nothing"))) == (
        [],
        "not_found",
    )


def test_a_party_plays_as_one_team_and_a_change_takes_it_out_of_the_queue(site):
    with_queue(site, size=2)
    leader, friend, others = site.signed_in(), site.signed_in(), [site.player(), site.player()]
    code = leader.new_party().result().code
    friend.join_group(f" {code[:5].lower()}-{code[5:]} ".replace("0", "o")).result()
    assert error_of(friend.find_match("q")) == "forbidden"
    search = leader.find_match("q")
    play_until(lambda: site.database.read(lambda db: db.find(tables.entries)))
    others[0]("POST /group/join", {"code": code})
    assert (error_of(search), error_of(leader.find_match("q"))) == ("cancelled", "too_many")
    leader.remove_member(others[0].id).result()
    others[0]("POST /group/join", {"code": code}, 404)
    others[0]("POST /group/join", {"code": leader.group().result().code}, 403)

    calls = leader.find_match("q"), friend.wait_for_match()
    for other in others:
        other("PUT /matchmaking", {"queue": "q"})
    pairs = [leader.account.id, friend.account.id], [other.id for other in others]
    assert teams_of(matched(others[0])) == sorted(map(sorted, pairs))
    assert calls[0].result(60).id == calls[1].result(60).id


def test_a_lobby_is_listed_and_starts_an_unrated_match_of_its_own(site):
    with_queue(site, size=2)
    host, guest, stranger = site.signed_in("Host"), site.signed_in(), site.player()
    host.new_lobby("Arena", "<b>Friday</b>", seats=2)
    host.set_details({"map": "dunes"}).result()
    stranger("POST /lobbies", {"game": "Arena", "listed": False})
    stranger("DELETE /group")
    (lobby,) = guest.lobbies("Arena").result()
    assert (lobby.name, lobby.details, lobby.taken) == ("<b>Friday</b>", {"map": "dunes"}, 1)
    guest.join_group(lobby.code)
    assert guest.lobbies("Arena").result() == []
    assert "group" in [notice.kind for notice in host.notices().result()]
    assert error_of(host.find_match("q")) == "not_ready"
    guest.set_ready().result()
    stranger("PUT /matchmaking", {"queue": "q"})
    guest.wait_for_match()
    match = host.find_match("q").result(60)
    assert match.teams == [[host.account], [guest.account]]
    site.server(f"PUT /results/{match.id}", {"ranks": [1, 2]})
    host.leave_group()
    assert host.statistics().result().ratings == {}
    assert [member.id for member in guest.group().result().members] == [guest.account.id]
    site.ahead += 3601
    play_until(lambda: not site.database.read(lambda db: db.find(tables.groups)))


@pytest.mark.parametrize("how", ["nobody comes", "they leave", "the server dies"])
def test_a_match_with_no_result_frees_its_players(site, how):
    beat, red = with_queue(site, rooms=1, teams=1), site.player()
    red("PUT /matchmaking", {"queue": "q"})
    id = matched(red)["id"]
    if how == "they leave":
        site.server("PUT /servers", beat | {"playing": [id]})
    for _ in range(7 if how == "nobody comes" else 1):
        assert red("PUT /matchmaking", {"queue": "q"})["match"]["id"] == id
        site.ahead += 61 if how == "the server dies" else 14
        if how != "the server dies":
            site.server("PUT /servers", beat)
    play_until(lambda: red("GET /matchmaking")["state"] == "idle")
    assert site.server(f"PUT /results/{id}", {})["counted"]


def test_servers_are_listed_filtered_pinged_and_expire(site):
    server, _ = listed(site, Duel, name="Duels", region="eu", details={"map": "dunes"})
    site.game_server(region="us", players=8)
    client = site.client()
    (found,) = client.servers("Arena", region="eu").result()
    assert (found.name, found.invite, found.details, found.ping > 0) == (
        "Duels",
        server.invite,
        {"map": "dunes"},
        True,
    )
    assert [each.region for each in client.servers(has_room=True).result()] == ["eu"]
    assert (len(client.servers().result()), client.servers("Other").result()) == (2, [])
    site.player()(f"POST /servers/{found.id}/tickets", expect=403)
    server.close()
    site.ahead += 21
    assert client.servers().result() == []


def test_a_server_must_prove_that_it_owns_its_address(site):
    community = site.credential("community", trusted=False)
    theirs, _ = site.game_server()
    impostor = theirs | {"secret": "0" * 64}
    for caller in (community, site.server):
        assert caller("PUT /servers", impostor, 422)["error"] == "unproven"
    community("PUT /servers", theirs, 403)
    with socket.socket(type=socket.SOCK_DGRAM) as victim:
        victim.bind(("127.0.0.1", 0))
        victim.setblocking(False)
        elsewhere = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "https"}
        aimed = impostor | {"host": "127.0.0.1", "port": victim.getsockname()[1]}
        assert "cannot be listed at" in community("PUT /servers", aimed, 422, elsewhere)["message"]
        with pytest.raises(BlockingIOError):
            victim.recv(1)
    own, _ = site.game_server(community, host="localhost")
    community("PUT /servers", own | {"queue": "q"}, 403)
    assert len(site.nobody("GET /servers")) == 2


@pytest.mark.parametrize("count", [4, 5])
def test_the_server_list_is_read_page_by_page_and_sorted_by_ping(site, monkeypatch, count):
    monkeypatch.setattr(match_models, "SERVERS_A_PAGE", 2)
    ids = [site.game_server()[1]["id"] for _ in range(count)]
    assert len(site.nobody("GET /servers")) == 2
    found = site.client().servers().result()
    assert sorted(each.id for each in found) == sorted(ids)
    assert (pings := [each.ping for each in found]) == sorted(pings)


def test_a_search_with_no_region_gives_its_ping_to_each(site):
    with_queue(site)
    site.game_server(queue="q", region="eu")
    site.signed_in().find_match("q")
    play_until(lambda: site.database.read(lambda db: db.find(tables.entries)))
    (entry,) = site.database.read(lambda db: db.find(tables.entries))
    assert entry.pings.keys() == {"default", "eu"} and min(entry.pings.values()) > 0


def test_only_the_latest_notices_are_kept(site, monkeypatch):
    monkeypatch.setattr(notices, "KEPT", 3)
    player = site.player()
    player("POST /parties", {})
    for _ in range(5):
        player("PUT /group/ready", {"ready": True})
    assert [each["number"] for each in player("GET /notices")] == [3, 4, 5]
