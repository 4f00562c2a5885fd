"""The result of a match: its ratings, scores and rewards all count, and count once.

What players have earned does not depend on the state of the match's row. A match that the backend
has given up, because its server was cut off or its players had left, still counts in full. One
whose row has been deleted cannot be rated, but its scores and rewards count.

Whatever does not count is logged, with one of the codes of `result_models.REASONS`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from openskill.models import PlackettLuce, PlackettLuceRating

from tickwire.backend.models import Label
from tickwire.backend.result_models import MatchResult, Receipt
from tickwire.backend.service import lineups
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.people import people
from tickwire.backend.service.places import MATCHMAKING, close_matches
from tickwire.backend.service.problems import Problem, forbidden, invalid
from tickwire.backend.service.seasons import Season
from tickwire.backend.service.tables import matches, ratings, results
from tickwire.backend.service.tokens import digest
from tickwire.backend.service.wallets import Posting
from tickwire.game.logs import log

T = TypeVar("T")

route = Routes("leaderboards")

REWARD_REASON = "match"
"""The `reason` of a reward in the ledger."""
_MODEL = PlackettLuce()


class Ranked(NamedTuple):
    """The teams of a match, with the place of each, and the queue or game that rates them."""

    queue: str
    teams: Sequence[Sequence[str]]
    ranks: Sequence[int]
    lineups: Sequence[tuple[Sequence[Sequence[str]], Sequence[str]]] = ()
    """For a match whose seats may have been passed on, what `lineups.to_rate` gives."""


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
    server = call.server  # This is outside the `try`, so that a stranger cannot fill the log.
    assert server
    try:
        receipt = _record(call.db, server.name, match, result)
    except Problem as problem:
        log.warning("the result of match %s was refused (%s): %s", match, problem.error, problem)
        raise
    receipt.log_shortfall(match)
    return receipt


def _record(db: Transaction, credential: str, id: str, result: MatchResult) -> Receipt:
    db.lock("result", id)
    match, posting = db.get(matches, id=id), Posting(db, "result", id, REWARD_REASON)
    if match and match.credential != credential:
        raise forbidden("that match was given to a server with another credential")
    # Empty rewards are left out, since the digests in a database may be older than rewards.
    fields = result.model_dump(exclude=None if result.rewards else {"rewards"})
    content = digest(json.dumps(fields, sort_keys=True))
    if earlier := db.first(results.select().where(results.c.id.in_([id, posting.key]))):
        if earlier.digest != content:
            raise Problem(409, "conflict", "that match has another result already")
        return Receipt(counted=False, reason="repeated", balances=posting.balances())
    # An id that a game has made up is stored as a hash, since it may have an account's id in it.
    db.insert(results, id=id if match else posting.key, digest=content)
    named = {*result.rewards, *(account for each in result.scores.values() for account in each)}
    posting.lock(locked := named | _players(match))
    if match:
        db.lock(MATCHMAKING)
        match = db.get(matches, id=id)  # Its teams may have changed before the lock was taken.
    if newcomers := _players(match) - locked:
        posting.lock(newcomers)
    outsiders = sorted(people(db, named - _players(match))) if match else []
    if match:
        _check(match, result, outsiders)
        close_matches(db, matches.c.id == id)
    ranked, reason = None, None if result.ranks is None else _why_unrated(match)
    if match and result.ranks and not reason:
        ranked = Ranked(match.queue, match.teams, result.ranks, lineups.to_rate(match))
    scores = {board: _without(outsiders, values) for board, values in result.scores.items()}
    receipt = settle(db, posting, ranked, scores, _without(outsiders, result.rewards))
    skipped = receipt.skipped | dict.fromkeys(outsiders, "not_in_match")
    return receipt.model_copy(update={"reason": reason or receipt.reason, "skipped": skipped})


def _without(accounts: list[str], by_account: Mapping[str, T]) -> dict[str, T]:
    return {id: by_account[id] for id in by_account.keys() - accounts}


def _players(match: Row | None) -> set[str]:
    """The accounts to which the result of this match may give something."""
    return {id for team in match.teams for id in team} if match else set()


def _check(match: Row, result: MatchResult, outsiders: list[str]) -> None:
    # If the match's own players have rewards, outsiders are skipped, so that those are not lost.
    if outsiders and not result.rewards.keys() & _players(match):
        field = "rewards" if min(outsiders) in result.rewards else "scores"
        raise invalid(f"{field}: {min(outsiders)} was not in that match")
    if result.ranks is not None and len(result.ranks) != len(match.teams):
        raise invalid(f"ranks: give one for each of that match's {len(match.teams)} teams")


def _why_unrated(match: Row | None) -> str | None:
    """The reason why a match's ranks cannot change ratings, if there is one."""
    if match is None:
        return "unknown_match"
    if match.cancelled_on:
        return "cancelled"
    if not match.rated:
        return "private"
    return None


def settle(
    db: Transaction,
    posting: Posting,
    ranked: Ranked | None,
    scores: Mapping[str, Mapping[str, int]],
    rewards: Mapping[str, Mapping[str, int]],
    *,
    leaving: str | None = None,
) -> Receipt:
    """Change ratings, submit scores and pay rewards. The caller has locked all their accounts.

    `leaving` is an account that this transaction is about to delete.
    """
    reason = None
    if ranked and sum(map(bool, ranked.teams)) < 2:
        ranked, reason = None, "too_few_teams"
    named = {*rewards, *(id for each in scores.values() for id in each)}
    rated = {id for team in ranked.teams for id in team} if ranked else set()
    known = people(db, (id for id in named | rated if id != leaving))
    present = set(people(db, known, unbanned=True))
    # A deleted account has a made-up id in its team, which is listed only if its own is not known.
    deleted = sorted(named - known.keys()) or sorted(rated - known.keys())
    banned = sorted(known.keys() - present)
    skipped = dict.fromkeys(deleted, "deleted") | dict.fromkeys(banned, "banned")
    if ranked:
        _rate(db, ranked, present)
    for board, values in sorted(scores.items()):
        season = Season.locked(db, board)
        for id in sorted(values.keys() & present):
            season.submit(id, values[id])
    for id in sorted(rewards.keys() & present):
        if not posting.pay(id, rewards[id]):
            skipped[id] = "wallet_full"
    balances = posting.balances() if rewards else {}
    return Receipt(
        counted=True, rated=bool(ranked), reason=reason, skipped=skipped, balances=balances
    )


def _rate(db: Transaction, ranked: Ranked, present: set[str]) -> None:
    """Rate the teams that have players. An account that is not `present` keeps its rating."""
    old = ratings_of(db, ranked.queue, everyone := [id for team in ranked.teams for id in team])
    for lineup, accounts in ranked.lineups or [(ranked.teams, everyone)]:
        teams = [[old[id] for id in team] for team in lineup if team]
        ranks = [float(rank) for rank, team in zip(ranked.ranks, lineup, strict=True) if team]
        new = {each.name: each for team in _MODEL.rate(teams, ranks=ranks) for each in team}
        for id in filter(present.__contains__, accounts):
            db.put(ratings, account=id, queue=ranked.queue, mu=new[id].mu, sigma=new[id].sigma)
