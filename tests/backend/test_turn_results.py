"""The results of turn-based matches, in ratings, boards and wallets."""

import pytest
from backend_instances import at_once
from economy import stored_text, without_retries
from support import play_until
from test_backend_docs import blocks, run
from turn_games import Bids

from tickwire.backend import Board
from tickwire.backend.service.context import Service


@pytest.fixture
def install(site, monkeypatch):
    """Gives the backend some rules, as if it had been started with them. Returns their name."""

    def install(rules):
        (made,) = Service(site.database, [rules()]).rules.values()
        for instance in site.instances:
            monkeypatch.setitem(instance.service.rules, made.name, made)
        return made.name

    return install


@pytest.fixture(scope="module")
def ranked_nim():
    rules, _, ranked = blocks("turns")
    return run(rules + ranked)["RankedNim"]


def begin(site, game, players=None, *, invite=False):
    players = players or [site.player(), site.player()]
    wanted = {"invited": [each.id for each in players[1:]]} if invite else {"players": len(players)}
    id = players[0]("POST /turn-matches", {"game": game, **wanted})["id"]
    for each in players[1:]:
        line = f"POST /turn-matches/{id}/join" if invite else "POST /turn-matches"
        each(line, {"game": game, **wanted})
    return players, f"/turn-matches/{id}"


def earned(player):
    """Their gold, their wins, and whether their rating has gone up, or None if they have none."""
    found = player(f"GET /accounts/{player.id}/statistics")
    rose = next((rating > 25 for rating in found["ratings"].values()), None)
    return player("GET /wallet").get("gold", 0), found["scores"].get("nim-wins", 0), rose


@pytest.mark.parametrize("end", ["a move", "a resignation", "a deadline"])
def test_a_result_counts_once_however_the_match_ends(site, install, ranked_nim, end):
    players, path = begin(site, install(ranked_nim))
    match = players[0](f"GET {path}")
    while end == "a move" and match["status"] == "playing":
        move = {"turn": match["turn"], "move": min(match["view"], 3)}
        match = players[(match["turn"] - 1) % 2](f"POST {path}/moves", move)
    if end == "a deadline":
        site.ahead += ranked_nim.turn_seconds + 1
        play_until(lambda: players[0](f"GET {path}")["status"] == "ended")
    for player in players * 2:
        player(f"POST {path}/resign")
    ranks = [seat["rank"] for seat in players[0](f"GET {path}")["seats"]]
    assert end == "a move" or ranks == [2, 1]
    winner, loser = players[ranks.index(1)], players[ranks.index(2)]
    assert (earned(winner), earned(loser)) == ((10, 1, True), (2, 0, False))
    assert [entry["id"] for entry in winner("GET /ledger")] == [match["id"]]


@pytest.mark.parametrize("counts", [False, True])
def test_an_invitation_counts_only_if_the_rules_say_so(site, install, ranked_nim, counts, caplog):
    game = install(type("Friendly", (ranked_nim,), {"count_invited": counts}))
    (red, blue), path = begin(site, game, invite=True)
    red(f"POST {path}/resign")
    assert earned(blue) == ((10, 1, True) if counts else (0, 0, None))
    assert ("did not count (invited)" in caplog.text) != counts


def test_plain_rules_and_cancelled_matches_give_nothing(site, install, ranked_nim, caplog):
    (red, blue), path = begin(site, "fleet")
    red(f"POST {path}/resign")
    waiting = blue("POST /turn-matches", {"game": install(ranked_nim)})
    blue(f"POST /turn-matches/{waiting['id']}/resign")
    assert (earned(blue), caplog.text) == ((0, 0, None), "")


def test_deleting_an_account_pays_its_opponent_and_leaves_no_trace_on_a_board(site, install):
    class Scored(Bids):
        rated, leaderboards = True, (Board(name="played", keep="sum"),)

        def forfeit(self, state, seat, random):
            return None if state.get("left") else state | {"left": True}

        def scores_for(self, state, seat, ranks):
            return {"played": 1}

        def rewards_for(self, state, seat, ranks):
            return {"gold": 3}

    (stayer, *leavers), _ = begin(site, install(Scored), [site.player() for _ in range(3)])
    for leaver in leavers[::-1]:
        leaver("POST /account/delete", {})
    assert earned(stayer) == (3, 0, True)
    standings = stayer("GET /boards/played/top")
    assert (standings["players"], len(standings["scores"])) == (1, 1)
    assert not [leaver for leaver in leavers if leaver.id in stored_text(site)]


def test_a_mistake_in_the_rules_is_logged_and_costs_only_its_own_part(
    site, install, ranked_nim, caplog
):
    class Faulty(ranked_nim):
        def scores_for(self, state, seat, ranks):
            return {"undeclared": 1}

        def rewards_for(self, state, seat, ranks):
            return {"gold": 5 if ranks[seat] == 1 else -5}

    (red, blue), path = begin(site, install(Faulty))
    red(f"POST {path}/resign")
    assert (earned(red), earned(blue)) == ((0, 0, False), (5, 0, True))
    assert "seat 0 nothing from Faulty.rewards_for" in caplog.text
    assert "the board undeclared is not one of its leaderboards" in caplog.text


def test_a_backend_that_lacks_the_rules_says_so(site, install, ranked_nim, caplog, monkeypatch):
    (red, blue), path = begin(site, install(ranked_nim))
    monkeypatch.undo()
    red(f"POST {path}/resign")
    assert earned(blue) == (0, 0, None) and "did not count (no_rules)" in caplog.text


def test_boards_that_cannot_be_declared_stop_the_backend_from_starting(site, ranked_nim):
    site.server("PUT /boards", {"name": "nim-wins", "keep": "best"})
    site.server("POST /boards/nim-wins/scores", {"account": site.player().id, "value": 1})
    with pytest.raises(
        ValueError, match=r"RankedNim\.leaderboards: nim-wins has scores of another"
    ):
        Service(site.database, [ranked_nim()])
    with pytest.raises(ValueError, match="must be a tuple of Board"):
        Service(site.database, [type("Named", (Bids,), {"leaderboards": ("wins",)})()])


def test_matches_that_end_at_once_do_not_deadlock(site, install, ranked_nim, monkeypatch):
    game, players = install(ranked_nim), [site.player(), site.player()]
    paths = [begin(site, game, players)[1] for _ in range(3)]
    without_retries(monkeypatch)
    gift = {each.id: {"gold": 100} for each in players}
    works = [lambda p=p, path=path: p(f"POST {path}/resign") for path in paths for p in players]
    at_once([*works, lambda: site.server("POST /writes", {"id": "gift", "wallets": gift})])
    gold, wins, _ = zip(*map(earned, players), strict=True)
    assert (sum(gold), sum(wins)) == (236, 3)
