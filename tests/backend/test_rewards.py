"""What the result of a match pays, and what is logged when it does not count."""

import hashlib
import json
import logging
import socket

import pytest
from backend_instances import at_once, error_of
from matchmaking import all_matches, matched, with_queue
from support import play_until

from tickwire.backend import Board, ServerBackend
from tickwire.backend.service import tables, wallets

DAY = 24 * 3600


class Played:
    """A match that the matchmaker has made, with one player on each team."""

    def __init__(self, site, teams=2):
        self.site, self.server = site, site.server_client()
        self.server.declare(Board(name="wins", keep="sum")).result()
        with_queue(site, teams=teams)
        players = {player.id: player for player in (site.player() for _ in range(teams))}
        for player in players.values():
            player("PUT /matchmaking", {"queue": "q"})
        match = matched(player)
        self.id, self.players = match["id"], [players[one["id"]] for (one,) in match["teams"]]
        self.ids = [each.id for each in self.players]
        self.result = {
            "ranks": list(range(1, teams + 1)),
            "scores": {"wins": {self.ids[0]: 1}},
            "rewards": {id: {"gold": 10 - at} for at, id in enumerate(self.ids)},
        }

    def report(self, **changes):
        return self.server.report(self.id, **self.result | changes)

    def change_row(self, **values):
        self.site.database.write(lambda db: db.change(tables.matches, {"id": self.id}, **values))

    def gold(self):
        return [self.server.wallet(id).result().get("gold", 0) for id in self.ids]

    def statistics(self, at):
        return self.server.statistics(self.ids[at]).result()


def logged_by_both(caplog, *words):
    """Wait until the backend and the game server have each logged one line with these words."""

    def sides():
        lines = [r for r in caplog.records if all(each in r.getMessage() for each in words)]
        assert all(line.levelno >= logging.WARNING for line in lines)
        return sorted(line.threadName == "tickwire backend" for line in lines)

    play_until(lambda: len(sides()) >= 2)
    return sides() == [False, True]


def test_rewards_are_paid_once_with_the_ratings_by_the_server_that_has_the_match(site, caplog):
    match = Played(site)
    with ServerBackend(site.url, site.credential("other").token) as other:
        other.report(match.id, **match.result)
    assert logged_by_both(caplog, match.id, "refused (forbidden)")
    match.report(rewards={site.player().id: {"gold": 1}})
    assert logged_by_both(caplog, "refused (invalid): rewards:", "was not in that match")
    match.report(ranks=[1])
    assert logged_by_both(caplog, "refused (invalid): ranks:")
    match.report(scores={"undeclared": {match.ids[0]: 1}})
    assert logged_by_both(caplog, "refused (not_found)", "undeclared")
    assert (match.gold(), match.statistics(0).ratings) == ([0, 0], {})

    caplog.clear()
    receipt = match.report().result()
    assert (receipt.counted, receipt.rated, receipt.reason, caplog.text) == (True, True, None, "")
    assert receipt.balances == match.result["rewards"]
    match.server.write(match.id, wallets={match.ids[0]: {"gold": -4}})
    again = match.report().result()
    assert (again.counted, again.rated, again.balances) == (False, False, receipt.balances)
    assert logged_by_both(caplog, match.id, "did not count (repeated)")
    assert error_of(match.report(rewards={match.ids[0]: {"gold": 99}})) == "conflict"
    assert logged_by_both(caplog, match.id, "refused (conflict)")
    assert match.gold() == [6, 9]
    (entry,) = match.players[1]("GET /ledger")
    assert (entry["id"], entry["reason"]) == (match.id, "match")


def test_reports_at_once_pay_once(site):
    red = site.player()
    result = {"rewards": {red.id: {"gold": 5}}}
    receipts = at_once(lambda: site.server("PUT /results/raid", result) for _ in range(6))
    assert sorted(receipt["counted"] for receipt in receipts) == [False] * 5 + [True]
    assert red("GET /wallet") == {"gold": 5}


@pytest.mark.parametrize(
    ("fate", "reason"),
    [
        ("given up", None),
        ("forgotten", "unknown_match"),
        ("private", "private"),
        ("one team", "too_few_teams"),
    ],
)
def test_what_was_earned_is_paid_whatever_became_of_the_match(site, caplog, fate, reason):
    match = Played(site, teams=1 if fate == "one team" else 2)
    if fate == "private":
        match.change_row(rated=False)
    elif fate != "one team":
        site.ahead += 61 if fate == "given up" else 31 * DAY
        play_until(lambda: not any(each.server for each in all_matches(site)))
    if fate == "forgotten":
        site.ahead += 11
        play_until(lambda: not all_matches(site))
    receipt = match.report().result()
    assert (receipt.counted, receipt.rated, receipt.reason) == (True, not reason, reason)
    assert not match.report().result().counted
    won = match.statistics(0)
    assert (match.gold()[0], won.scores, bool(won.ratings)) == (10, {"wins": 1}, not reason)
    assert not reason or logged_by_both(caplog, match.id, f"changed no ratings ({reason})")


def test_an_empty_team_is_left_out_of_the_ratings(site):
    match = Played(site, teams=3)
    match.change_row(teams=[[], *([id] for id in match.ids[1:])])
    assert match.report(scores={}, rewards={}).result().rated
    assert match.statistics(1).ratings["q"] > 25 > match.statistics(2).ratings["q"]


def test_one_account_that_cannot_be_paid_costs_the_others_nothing(site, caplog, monkeypatch):
    monkeypatch.setattr(wallets, "MAX_CURRENCIES", 1)
    match = Played(site, teams=5)
    paid, deleted, banned, rich, hoarder = match.ids
    match.players[1]("POST /account/delete", {})
    match.server.ban(banned)
    match.server.write("fill", wallets={rich: {"gold": 2**53 - 3}, hoarder: {"gems": 1}})
    outsider = site.player()
    match.result["rewards"][outsider.id] = {"gold": 1}
    receipt = match.report(scores={"wins": {paid: 1, outsider.id: 1}}).result()
    assert [score.account.id for score in match.server.top("wins").result().scores] == [paid]
    assert receipt.skipped.pop(outsider.id) == "not_in_match"
    full = dict.fromkeys((rich, hoarder), "wallet_full")
    assert receipt.skipped == {deleted: "deleted", banned: "banned", **full}
    assert receipt.balances == {paid: {"gold": 10}, rich: {"gold": 2**53 - 1}, hoarder: {"gold": 0}}
    assert match.server.ledger(rich).result()[0].changes == {"gold": 2}
    assert logged_by_both(caplog, f"{deleted} (deleted)", f"{banned} (banned)", "(wallet_full)")


def test_a_result_that_was_stored_before_there_were_rewards_is_still_a_repeat(site):
    content = json.dumps({"ranks": None, "scores": {}}, sort_keys=True).encode()
    row = {"id": "old", "digest": hashlib.sha256(content).hexdigest()}
    site.database.write(lambda db: db.insert(tables.results, **row))
    assert site.server_client().report("old").result().reason == "repeated"


def test_a_result_that_cannot_be_delivered_is_logged_while_the_game_holds_its_call(caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with ServerBackend(f"127.0.0.1:{closed.getsockname()[1]}", "tws_a", patience=0) as server:
            call = server.report("final")
    assert call.done and "the result of match final may be lost (unreachable)" in caplog.text
