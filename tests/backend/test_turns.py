"""Turn-based matches."""

import json
import time

from backend_instances import Instance, at_once, error_of
from support import play_until
from turn_games import Bids

from tickwire.backend import Backend
from tickwire.backend.service import tables, turn_matches
from tickwire.demos.fleet.rules import SQUARES, Fleet

DAY = 24 * 3600


def begun(site, game, count=2):
    players = [site.signed_in() for _ in range(count)]
    match = players[0].new_turn_match(game, [each.account.id for each in players[1:]]).result()
    for each in players[1:]:
        assert [(n.kind, n.subject) for n in each.notices().result()] == [("invited", match.id)]
        each.accept(match.id).result()
    return players, match.id


def seen(player, id):
    return player.turn_match(id).result()


def test_a_whole_match_in_which_each_sees_only_their_own(site):
    players, id = begun(site, "fleet")
    ships = [seen(each, id).view["my_ships"] for each in players]
    assert not set(ships[1]) - set(ships[0]) & set(
        json.dumps(players[0].export().result()).split('"')
    )
    assert error_of(players[1].move(seen(players[1], id), "a1")) == "not_your_turn"
    for bad in ("z9", {"a": []}, None):
        assert error_of(players[0].move(seen(players[0], id), bad)) == "refused"

    waiting, before = players[1].notices(), seen(players[0], id)
    players[0].move(before, next(each for each in SQUARES if each not in ships[1])).result()
    kinds = [notice.kind for notice in waiting.result(60)]
    assert "turn" in kinds or "turn" in [notice.kind for notice in players[1].notices().result(60)]
    match = players[1].move(seen(players[1], id), ships[0][0]).result()
    stale = match
    for square in ships[0][1:]:
        match = players[1].move(match, square).result()
        assert match.status == "ended" or error_of(players[1].move(stale, "a1")) == "stale"
    assert [seat.rank for seat in match.seats] == [2, 1]
    site.ahead += 20 * DAY
    assert players[0].notices().result()[-1].kind == "ended"
    assert [each.status for each in players[0].turn_matches().result()] == ["ended"]


def test_rules_never_run_on_two_threads_at_once(site, monkeypatch):
    (players, id), running, counts, view = begun(site, "fleet"), [], [], Fleet.view

    def slow_view(rules, state, seat):
        running.append(seat)
        time.sleep(0.02)
        counts.append(len(running))
        running.pop()
        return view(rules, state, seat)

    monkeypatch.setattr(Fleet, "view", slow_view)
    for call in [player.turn_match(id) for player in players * 4]:
        call.result()
    assert counts == [1] * 8


def test_a_missed_deadline_or_a_resignation_loses_by_default(site):
    (players, late), (others, given_up) = begun(site, "fleet"), begun(site, "fleet")
    others[1].resign(given_up).result()
    match = seen(players[0], late)
    site.ahead += 3 * DAY + 1
    assert error_of(players[0].move(match, "a1")) == "not_your_turn"
    play_until(lambda: seen(players[1], late).status == "ended")
    assert [seat.rank for seat in seen(players[1], late).seats] == [2, 1]
    assert [seat.rank for seat in seen(others[0], given_up).seats] == [1, 2]


def test_simultaneous_moves_and_rules_that_play_on(site, caplog):
    players, id = begun(site, "bids", 3)
    views = [seen(each, id) for each in players]
    assert error_of(players[0].move(views[0], -5)) == "refused"
    assert error_of(players[0].move(views[0], "lots")) == "rules_failed"
    assert "TypeError" in caplog.text
    calls = [each.move(view, 1 + view.seat) for each, view in zip(players, views, strict=True)]
    assert [call.result().view["total"] for call in calls] == [1, 2, 3]
    assert error_of(players[0].move(views[0], 9)) == "stale"

    players[2].resign(id).result()
    players[0].move(seen(players[0], id), 9).result()
    for round in (2, 3):
        site.ahead += 1001
        play_until(lambda round=round: seen(players[0], id).view["round"] == round)
    assert [seat.rank for seat in seen(players[0], id).seats] == [1, 3, 2]


def test_strangers_who_ask_at_once_are_paired_off(site):
    players = [site.player() for _ in range(8)]
    at_once(lambda each=each: each("POST /turn-matches", {"game": "fleet"}) for each in players)
    matches = [match for each in players for match in each("GET /turn-matches")]
    assert ([m["status"] for m in matches], len({m["id"] for m in matches})) == (["playing"] * 8, 4)


def test_invitations_are_declined_run_out_and_use_up_nobody_elses_room(site, monkeypatch):
    monkeypatch.setattr(turn_matches, "MAX_LIVE", 2)
    pest, red = site.signed_in(), site.signed_in()
    first, second = (pest.new_turn_match("fleet", [red.account.id]).result().id for _ in range(2))
    assert error_of(pest.new_turn_match("fleet")) == "quota"
    assert error_of(red.new_turn_match("fleet", [red.account.id])) == "invalid"
    assert error_of(red.new_turn_match("chess")) == "not_found"
    red.new_turn_match("fleet").result()
    red.resign(first).result()
    assert (seen(pest, first).status, seen(pest, second).status) == ("cancelled", "waiting")
    site.ahead += 15 * DAY
    play_until(lambda: seen(pest, second).status == "cancelled")


def test_downtime_is_given_back_and_an_old_state_is_upgraded(database_url):
    class Newer(Bids):
        name, version = "bids", 2

        def upgrade(self, state, version):
            return state | {"totals": [10 * total for total in state["totals"]]}

    now = [1e9]
    first = Instance(database_url, lambda: now[0], [Bids(), Fleet()])
    with Backend(first.url) as red, Backend(first.url) as blue:
        for each in (red, blue):
            each.sign_in()
            match = each.new_turn_match("bids").result()
        blue.register("Blue", "long enough")
        blue.move(match, 4).result()
    first.close()
    now[0] += DAY
    second = Instance(database_url, lambda: now[0], [Newer()])
    with Backend(second.url) as again:
        again.log_in("Blue", "long enough")
        later = seen(again, match.id)
    assert (later.view["total"], later.seats[0].deadline) == (40, now[0] + 1000)
    assert second.service.database.read(lambda db: db.find(tables.turn_matches))[0].version == 1
    second.close()


def test_many_notices_at_once_and_one_that_nobody_took(site):
    red, players = site.signed_in(), [site.player() for _ in range(16)]
    red.notices()
    invitation = {"game": "fleet", "invited": [red.account.id]}
    at_once(lambda each=each: each("POST /turn-matches", invitation) for each in players * 2)
    assert [notice.number for notice in red.notices().result()] == list(range(1, 33))
    assert red.notices(0).result() == []


def test_an_idle_player_waits_in_one_open_match_which_goes_with_their_account(site):
    idle = site.signed_in()
    assert len({idle.new_turn_match("fleet").result().id for _ in range(3)}) == 1
    idle.delete_account().result()
    assert site.database.read(lambda db: db.find(tables.turn_matches)) == []
