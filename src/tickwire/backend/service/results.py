"""The result of a match: its scores and ratings all count, and count once."""

import hashlib
import json
from collections.abc import Iterable

from openskill.models import PlackettLuce, PlackettLuceRating

from tickwire.backend.models import Label, MatchResult, Receipt
from tickwire.backend.service import lineups
from tickwire.backend.service.boards import Season
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.people import people
from tickwire.backend.service.places import MATCHMAKING, close_matches
from tickwire.backend.service.problems import Problem, forbidden, invalid
from tickwire.backend.service.tables import matches, ratings, results

route = Routes("leaderboards")

_MODEL = PlackettLuce()


def ratings_of(
    db: Transaction, queue: str, accounts: Iterable[str]
) -> dict[str, PlackettLuceRating]:
    found = {account: _MODEL.rating(name=account) for account in accounts}
    for row in db.all(ratings.select().filter_by(queue=queue).where(ratings.c.account.in_(found))):
        found[row.account] = _MODEL.rating(row.mu, row.sigma, row.account)
    return found


@route("PUT /results/{match}", Who.SERVER)
def report(call: RouteCall, match: Label, result: MatchResult) -> Receipt:
    """`match` is the matchmaker's id, or for any other match one of your own that is never reused.

    An account that has been deleted or banned gets nothing, and the others still count.
    """
    db = call.db
    db.lock("result", match)
    made, named = db.get(matches, id=match), {id for each in result.scores.values() for id in each}
    if made and call.server and made.credential != call.server.name:
        raise forbidden("that match was given to a server with another credential")
    digest = hashlib.sha256(json.dumps(result.model_dump(), sort_keys=True).encode()).hexdigest()
    if earlier := db.get(results, id=match):
        if earlier.digest != digest:
            raise Problem(409, "conflict", "that match has another result already")
        return Receipt(counted=False)
    players = {id for team in made.teams for id in team} if made else named
    if outsiders := people(db, named - players):
        raise invalid(f"scores: {min(outsiders)} was not in that match")
    if result.ranks is not None and not (made and len(result.ranks) == len(made.teams)):
        raise invalid("ranks: give one for each team of a match that the matchmaker made")
    for id in sorted(players):
        db.lock("account", id)
    present = people(db, players, unbanned=True)
    db.insert(results, id=match, digest=digest)
    if made:
        db.lock(MATCHMAKING)
        close_matches(db, matches.c.id == match)
        if result.ranks and made.rated and len(made.teams) > 1:
            _rate(db, made, result.ranks, present)
    for board, values in sorted(result.scores.items()):
        season = Season.locked(db, board)
        for id in sorted(values.keys() & present):
            season.submit(id, values[id])
    return Receipt(counted=True)


def _rate(db: Transaction, match: Row, ranks: list[int], present: Iterable[str]) -> None:
    old = ratings_of(db, match.queue, [id for team in match.teams for id in team])
    for lineup, accounts in lineups.to_rate(match):
        teams = [[old[id] for id in team] for team in lineup]
        rated = _MODEL.rate(teams, ranks=[*map(float, ranks)])
        new = {each.name: each for team in rated for each in team}
        for id in (each for each in accounts if each in present):
            db.put(ratings, account=id, queue=match.queue, mu=new[id].mu, sigma=new[id].sigma)
