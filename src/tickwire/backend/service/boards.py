"""Leaderboards and statistics, with their seasons."""

from typing import Annotated, Any

from fastapi import Query

from tickwire.backend import models
from tickwire.backend.service import tables
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.people import existing
from tickwire.backend.service.problems import forbidden, invalid, or_404
from tickwire.backend.service.ranking import CURSOR, Cursor, Ranking
from tickwire.backend.service.seasons import Season, declare
from tickwire.backend.service.tables import boards, scores

route = Routes("leaderboards")

READERS = Who.ANYONE | Who.PLAYER | Who.SERVER

PageEdge = Annotated[
    str | None,
    Query(
        pattern=f"^({CURSOR}|[0-9a-f]{{32}})$",
        description="The `cursor` of a score, or an account's id for wherever that is now.",
    ),
]


def scores_of(db: Transaction, account: str) -> list[dict[str, Any]]:
    return [
        {"board": row.board, "season": row.season, "value": Season(db, row.board).sign * row.sort}
        for row in db.find(scores, scores.c.board, scores.c.season, account=account)
    ]


def erase(db: Transaction, account: str) -> None:
    """Remove an account's scores. The caller holds its lock, so that it gains none meanwhile."""
    for row in db.find(scores, scores.c.board, account=account):
        db.lock("board", row.board)
        Ranking(db, row.board, row.season).set(account, None)


@route("PUT /boards", Who.SERVER)
def declare_board(call: RouteCall, board: models.Board) -> None:
    """Make a board, or change it. `keep` and `lowest_first` are fixed once it has scores."""
    declare(call.db, board)


@route("GET /boards", READERS)
def list_boards(call: RouteCall) -> list[models.Board]:
    found = [models.Board(**row.rules) for row in call.db.find(boards, boards.c.name)]
    return [board for board in found if board.listed or call.server]


@route("POST /boards/{board}/seasons", Who.SERVER)
def start_season(call: RouteCall, board: models.Label) -> None:
    """The old ones can still be read."""
    following = Season.locked(call.db, board).present + 1
    call.db.change(boards, {"name": board}, season=following, since=call.db.now)


@route("POST /boards/{board}/scores", Who.PLAYER | Who.SERVER)
def submit(call: RouteCall, board: models.Label, score: models.Submission) -> models.Score:
    account = score.account or (call.player.id if call.player else None)
    if account is None:
        raise invalid("account: a game server must say whose score it is")
    if call.player and (account != call.me.id or not Season(call.db, board).board.players_write):
        raise forbidden("only a game server can give that score")
    call.db.lock("account", account)
    season = Season.locked(call.db, board)
    season.submit(existing(call.db, account).id, score.value)
    return season.around(account, 0).scores[0]


def _readable(call: RouteCall, board: str, number: int | None) -> Season:
    season = Season(call.db, board, number)
    if not (season.board.listed or call.server):
        raise forbidden(f"{board} is a statistic, and has no standings to show")
    return season


@route("GET /boards/{board}/top", READERS)
def top(
    call: RouteCall,
    board: models.Label,
    count: Annotated[int, Query(ge=1, le=100)] = 10,
    season: models.Count | None = None,
    after: PageEdge = None,
    before: PageEdge = None,
) -> models.Standings:
    """The best, or those just after or before a score. Paging stays in that score's season."""
    if after and before:
        raise invalid("give after or before, and not both")
    edge = after or before
    cursor = Cursor.parse(edge) if edge and ":" in edge else None
    if cursor and (cursor.board, cursor.season) != (board, season or cursor.season):
        raise invalid(f"that score is from season {cursor.season} of {cursor.board}")
    found = _readable(call, board, cursor.season if cursor else season)
    ranking = found.ranking
    if edge is None:
        return found.standings(ranking.top(count))
    start = cursor or or_404(ranking.of(edge), f"score of {edge} on {board}")
    return found.standings(ranking.after(start, count) if after else ranking.before(start, count))


@route("GET /boards/{board}/around/{account}", READERS)
def around(
    call: RouteCall,
    board: models.Label,
    account: models.Id,
    radius: Annotated[int, Query(ge=0, le=50)] = 5,
    season: models.Count | None = None,
) -> models.Standings:
    """An account's score, with so many on either side. Empty if it has none."""
    return _readable(call, board, season).around(account, radius)


@route("GET /accounts/{account}/statistics", Who.PLAYER | Who.SERVER)
def statistics(call: RouteCall, account: models.Id) -> models.Statistics:
    """Another player is shown only what is on listed boards."""
    db, own = call.db, bool(call.server or call.me.id == account)
    found = {}
    for name in sorted({row.board for row in db.find(scores, account=existing(db, account).id)}):
        season = Season(db, name)
        if (own or season.board.listed) and (row := season.ranking.of(account)):
            found[name] = season.sign * row.sort
    ratings = db.find(tables.ratings, account=account) if own else ()
    return models.Statistics(scores=found, ratings={row.queue: row.mu for row in ratings})
