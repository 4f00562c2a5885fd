"""Gives the result of a turn-based match to ratings, boards and wallets, as its rules declare."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter

from tickwire.backend.models import Label, Value
from tickwire.backend.result_models import Receipt, Reward
from tickwire.backend.rules import Rules
from tickwire.backend.service import results
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.wallets import Posting
from tickwire.game.logs import log
from tickwire.net.game_lock import game_lock

_SCORES, _REWARD = TypeAdapter(dict[Label, Value]), TypeAdapter[dict[str, int]](Reward)
_Amounts = dict[str, dict[str, int]]


def settle(
    db: Transaction,
    rules: Rules,
    match: Row,
    seats: Sequence[Row],
    load_state: Callable[[], Any],
    leaving: str | None,
) -> None:
    """Call once, in the transaction that ends the match, when each seat has its rank.

    `leaving` is an account that the transaction is about to delete.
    """
    if not (rules.rated or rules.leaderboards or type(rules).rewards_for is not Rules.rewards_for):
        return
    if not (match.open or rules.count_invited):
        Receipt(counted=False, reason="invited").log_shortfall(match.id)
        return
    ranks = [seat.rank for seat in seats]

    def scores_for(seat: int) -> dict[str, int]:
        found = _SCORES.validate_python(rules.scores_for(load_state(), seat, list(ranks)))
        if unknown := found.keys() - {board.name for board in rules.leaderboards}:
            raise ValueError(f"the board {min(unknown)} is not one of its leaderboards")
        return found

    def rewards_for(seat: int) -> dict[str, int]:
        return _REWARD.validate_python(rules.rewards_for(load_state(), seat, list(ranks)))

    # A seat whose account was deleted earlier is rated as a newcomer, under a made-up id.
    accounts = [seat.account or db.new_id() for seat in seats]
    scores: _Amounts = {}
    for account, values in _ask_each(rules, match, accounts, scores_for).items():
        for board, value in values.items():
            scores.setdefault(board, {})[account] = value
    rewards = _ask_each(rules, match, accounts, rewards_for)
    ranked = results.Ranked(rules.name, [[id] for id in accounts], ranks) if rules.rated else None
    posting = Posting(db, "result", match.id, results.REWARD_REASON)
    posting.lock(seat.account for seat in seats if seat.account)
    results.settle(db, posting, ranked, scores, rewards, leaving=leaving).log_shortfall(match.id)


def _ask_each(
    rules: Rules, match: Row, accounts: list[str], question: Callable[[int], dict[str, int]]
) -> _Amounts:
    """Each account's answer. A failure costs only that answer, since the match must still end."""
    answers = {}
    for seat, account in enumerate(accounts):
        try:
            with game_lock:
                if answer := question(seat):
                    answers[account] = answer
        except Exception as error:
            words = "the result of match %s gave seat %d nothing from %s, which failed"
            name = f"{type(rules).__name__}.{question.__name__}"
            log.error(words, match.id, seat, name, exc_info=error)
    return answers
