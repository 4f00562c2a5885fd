"""Leaderboards, statistics and results."""

import random

import pytest
from backend_instances import at_once, error_of

from tickwire.backend import Board
from tickwire.backend.service import tables
from tickwire.backend.service.boards import Season, erase

DAY = 24 * 3600
LARGEST = 2**53 - 1


@pytest.mark.parametrize(
    ("keep", "lowest_first", "fold"),
    [
        ("best", False, max),
        ("best", True, min),
        ("sum", False, sum),
        ("latest", True, lambda v: v[-1]),
    ],
)
def test_ranks_are_those_of_a_plain_sort(site, keep, lowest_first, fold):
    rng, given = random.Random(1), {}
    site.server("PUT /boards", {"name": "b", "keep": keep, "lowest_first": lowest_first})
    ids = [f"{n:032x}" for n in range(40)]
    values = [
        0,
        1,
        -1,
        255,
        256,
        257,
        65536,
        -(2**40),
        2**48,
        *[LARGEST, -LARGEST] * (keep != "sum"),
    ]
    with site.database.transaction(writes=True) as db:
        db.run_each(tables.accounts.insert(), [{"id": id, "created": 0} for id in ids])
        for id in rng.choices(ids, k=90):
            if rng.random() < 0.1:
                erase(db, id)
                given.pop(id, None)
            else:
                given.setdefault(id, []).append(rng.choice(values))
                Season.locked(db, "b").submit(id, given[id][-1])
    expected, sign = {id: fold(each) for id, each in given.items()}, -1 if lowest_first else 1
    first = site.nobody("GET /boards/b/top", count=20)
    rest = site.nobody("GET /boards/b/top", count=100, after=first["scores"][-1]["account"]["id"])
    everyone = first["scores"] + rest["scores"]
    assert {s["account"]["id"]: s["value"] for s in everyone} == expected
    assert first["players"] == len(everyone) == len(expected)
    for score in everyone:
        assert score["rank"] == 1 + sum(sign * v > sign * score["value"] for v in expected.values())
    for at in (0, 1, 9, 17, len(everyone) - 1):
        around = site.nobody(f"GET /boards/b/around/{everyone[at]['account']['id']}", radius=3)
        assert around["scores"] == everyone[max(at - 3, 0) : at + 4]


def ladder(site, values, **rules):
    """A server's client, and the accounts in their order on the board "elo"."""
    server, ids = site.server_client(), [f"{n * 7 % 13:032x}" for n in range(len(values))]
    server.declare(Board(name="elo", keep="latest", **rules)).result()
    for id, value in zip(ids, values, strict=True):
        site.ahead += 1  # so that equals are in the order in which they came
        with site.database.transaction(writes=True) as db:
            db.insert(tables.accounts, id=id, created=0)
            Season.locked(db, "elo").submit(id, value)
    return server, ids


def ids_of(scores):
    return [score.account.id for score in scores]


@pytest.mark.parametrize("lowest_first", [False, True])
@pytest.mark.parametrize("change", ["falls", "rises", "is deleted", "the season ends"])
def test_paging_skips_nobody_whatever_becomes_of_the_last_row(site, lowest_first, change):
    sign = 1 if lowest_first else -1
    values = [sign * value for value in (-5, 0, 0, 0, 0, 0, 7, 7, 9)]
    server, ids = ladder(site, values, lowest_first=lowest_first)
    seen = page = server.top("elo", 3).result().scores
    if change == "is deleted":
        site.database.write(lambda db: (erase(db, ids[2]), db.delete(tables.accounts, id=ids[2])))
    elif change == "the season ends":
        server.start_season("elo").result()
    else:
        server.submit("elo", ids[2], sign * (99 if change == "falls" else -99)).result()
    while page := server.top("elo", 3, after=page[-1]).result().scores:
        seen = seen + page
    assert ids_of(seen) == ids + [ids[2]] * (change == "falls")


def test_paging_upwards_and_from_a_score_of_somewhere_else(site):
    server, ids = ladder(site, [9, 8, 8, 8, 8, 3], season_days=7)
    (own,) = server.around("elo", ids[4], 0).result().scores
    server.submit("elo", ids[4], 99).result()
    above = server.top("elo", 3, before=own).result()
    assert (ids_of(above.scores), [each.rank for each in above.scores]) == (ids[1:4], [3] * 3)
    assert above.ends == server.top("elo").result().ends > site.now()
    assert ids_of(server.top("elo", after=own.cursor).result().scores) == ids[5:]
    server.declare(Board(name="other"))
    server.start_season("elo")
    for wrong in (
        server.top("other", after=own),
        server.top("elo", season=2, after=own),
        server.top("elo", after=own, before=own),
        server.top("elo", after=own.cursor[:-1]),
    ):
        assert error_of(wrong) == "invalid"
    with pytest.raises(TypeError, match="one of the scores"):
        server.top("elo", after=own.value)


def test_seasons_end_by_themselves_or_when_told_and_stay_readable(site):
    server, red = site.server_client(), site.signed_in("Red")
    server.declare(board := Board(name="weekly", keep="sum", season_days=7))
    for season, value in enumerate((5, 7, 9), 1):
        server.submit("weekly", red.account.id, value).result()
        server.declare(board).result()
        standings = red.around_me("weekly").result()
        assert (standings.season, [score.value for score in standings.scores]) == (season, [value])
        assert 5 * DAY < standings.ends - site.now() <= 7 * DAY
        if season == 1:
            site.ahead += 7 * DAY
        else:
            server.start_season("weekly").result()
    assert (red.around_me("weekly").result().scores, red.statistics().result().scores) == ([], {})
    assert red.top("weekly", season=1).result().scores[0].account.name == "Red"
    assert error_of(red.top("weekly", season=9)) == "not_found"
    assert error_of(server.declare(Board(name="weekly", keep="best"))) == "conflict"


def test_players_write_only_their_own_scores_and_only_where_that_is_allowed(site):
    red, blue = site.player(), site.player()
    for board in ({"name": "wins"}, {"name": "steps", "players_write": True, "listed": False}):
        site.server("PUT /boards", board)
    red("POST /boards/wins/scores", {"value": 1}, 403)
    red("POST /boards/steps/scores", {"value": 1, "account": blue.id}, 403)
    red("POST /boards/steps/scores", {"value": 1})
    blue("GET /boards/steps/top", expect=403)
    assert [board["name"] for board in blue("GET /boards")] == ["wins"]
    seen = [
        each(f"GET /accounts/{red.id}/statistics")["scores"] for each in (red, site.server, blue)
    ]
    assert seen == [{"steps": 1}, {"steps": 1}, {}]


def test_a_result_counts_once_and_wholly_or_not_at_all(site):
    red, blue, cheat = (site.player().id for _ in range(3))
    site.server("PUT /boards", {"name": "kills", "keep": "sum"})
    site.server(f"PUT /accounts/{cheat}/ban", {})
    result = {"scores": {"kills": {red: 3, blue: 1, cheat: 99, "0" * 32: 5}}}
    receipts = at_once(lambda: site.server("PUT /results/first", result) for _ in range(6))
    assert sorted(receipt["counted"] for receipt in receipts) == [False] * 5 + [True]
    site.server("PUT /results/first", {"scores": {"kills": {red: 4}}}, 409)
    site.server("PUT /results/second", {"scores": {"kills": {red: 4}, "unknown": {red: 1}}}, 404)
    at_once(lambda n=n: site.server(f"PUT /results/{n}", result) for n in range(6))
    assert [score["value"] for score in site.nobody("GET /boards/kills/top")["scores"]] == [21, 7]
    site.server(f"PUT /accounts/{red}/ban", {"erase_scores": True})
    assert [(s["rank"], s["value"]) for s in site.nobody("GET /boards/kills/top")["scores"]] == [
        (1, 7)
    ]
    site.server("PUT /results/huge", {"scores": {"kills": {blue: LARGEST}}})
    assert site.nobody("GET /boards/kills/top")["scores"][0]["value"] == LARGEST
