"""The models of a match's result, and the reasons for which one may not count in full."""

from typing import Annotated

from pydantic import Field

from tickwire.backend.models import (
    LARGEST_NUMBER,
    Count,
    Id,
    Label,
    RequestModel,
    ResponseModel,
    Value,
)
from tickwire.backend.wallet_models import MAX_CHANGES, MAX_WALLETS, Balances
from tickwire.game.logs import log

REASONS = {
    # These say why a whole result does not count.
    "repeated": "it has been counted already",
    "invited": "it was made by invitation, and its rules do not set count_invited",
    "no_rules": "this backend does not have its rules",
    # These say why its ranks change no ratings.
    "unknown_match": "the matchmaker did not make that match, or has forgotten it",
    "cancelled": "the match was cancelled, since a player did not come",
    "private": "it is a private match",
    "too_few_teams": "fewer than two of its teams have players",
    # These say why one account does not get all that the result gives it.
    "deleted": "it has been deleted, or never existed",
    "banned": "it is banned",
    "not_in_match": "it was not in that match",
    "wallet_full": "its wallet cannot hold the whole reward",
}
"""The words for each code that a `Receipt` or a log can give."""

Reward = Annotated[
    dict[Label, Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]], Field(max_length=MAX_CHANGES)
]
"""What one account is paid, by currency. It is never negative, so paying it cannot fail."""


class MatchResult(RequestModel):
    ranks: Annotated[list[Count], Field(max_length=128)] | None = None
    """Each team's place: the lowest has won, and equals have drawn. This changes the ratings."""
    scores: Annotated[
        dict[Label, Annotated[dict[Id, Value], Field(max_length=1024)]],
        Field(max_length=32),
    ] = {}
    """By board, and then by account."""
    rewards: Annotated[dict[Id, Reward], Field(max_length=MAX_WALLETS)] = {}
    """By account, and then by currency."""


class Receipt(ResponseModel):
    """What the report of a result did."""

    counted: bool
    """Whether this report recorded the scores and paid the rewards. False if an earlier one did."""
    rated: bool = False
    """Whether this report changed the ratings."""
    reason: str | None = None
    """A fixed word for why it was not counted, or for why the ranks that it gave were not rated."""
    skipped: dict[str, str] = {}
    """For each account that did not get all that the result gave it, a fixed word for why."""
    balances: dict[str, Balances] = {}
    """By account, what it had of each currency of its reward, just after that was paid."""

    def log_shortfall(self, match: str) -> None:
        """Log what did not count, and why, if there is anything."""
        what = "changed no ratings" if self.counted else "did not count"
        parts = [f"{what} {_because(self.reason)}"] if self.reason else []
        parts += [f"skipped account {id} {_because(why)}" for id, why in self.skipped.items()]
        if parts:
            log.warning("the result of match %s %s", match, "; ".join(parts))


def _because(reason: str) -> str:
    """A newer backend may give a reason for which there are no words here."""
    return f"({reason}): {REASONS[reason]}" if reason in REASONS else f"({reason})"
