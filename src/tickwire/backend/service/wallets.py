"""Wallets and their ledger.

A balance changes only through a `Posting`, which adds the ledger's entry in the same transaction.
So the changes in an account's ledger always add up to its balances.

An account's lock guards its wallet. Whatever needs the locks of several accounts takes them in the
order of their ids, and before those of matchmaking, turn-based matches and boards.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import func, select

from tickwire.backend.models import LARGEST_NUMBER, Id
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.people import existing, people
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.tokens import digest
from tickwire.backend.service.wallet_tables import ledger, ledger_mentions, wallets
from tickwire.backend.wallet_models import Balances, LedgerEntry

route = Routes("wallets")

MAX_CURRENCIES = 256
"""The most currencies in one wallet. One whose balance is zero does not count."""
_ACCOUNT_IDS = re.compile("(?=([0-9a-f]{32}))")
"""This finds overlapping matches, since an id may follow other hexadecimal digits."""

PageSize = Annotated[int, Query(ge=1, le=200)]
Before = Annotated[
    int | None,
    Query(ge=1, le=LARGEST_NUMBER, description="The `number` of the last entry of a page."),
]


class Posting:
    """The changes that one write, or one match's result, makes to wallets."""

    def __init__(self, db: Transaction, kind: str, id: str, reason: str) -> None:
        """Each `kind` has ids of its own, so a write may have the same id as a match."""
        self.key = digest(f"{kind} {id}")
        self._db, self._id, self._reason = db, id, reason
        self._mentioned: list[str] = []

    def lock(self, accounts: Iterable[str]) -> None:
        """Call this first. It also locks the accounts whose ids the entries will have in them."""
        db, found = self._db, _ACCOUNT_IDS.findall(f"{self._id} {self._reason}")
        for account in sorted({*accounts, *people(db, found)}):
            db.lock("account", account)
        self._mentioned = sorted(people(db, found))  # One may have been deleted in the meantime.

    def change(self, account: str, changes: Mapping[str, int], floor: int) -> None:
        """Make these changes to a wallet, or raise the `Problem` that says why it cannot."""
        old = balances_of(self._db, account)
        new = {name: old.get(name, 0) + amount for name, amount in changes.items()}
        for name, amount in changes.items():
            if amount < 0 and new[name] < floor:
                words = f"account {account} has {old.get(name, 0)} {name}, and needs"
                raise Problem(409, "insufficient_funds", f"{words} {floor - amount}")
            if new[name] > LARGEST_NUMBER:
                words = f"account {account} would have over {LARGEST_NUMBER} {name}"
                raise Problem(409, "overflow", words)
        if _currencies(old | new) > MAX_CURRENCIES:
            raise Problem(413, "quota", f"a wallet has room for {MAX_CURRENCIES} currencies")
        self._enter(account, changes, new)

    def pay(self, account: str, reward: Mapping[str, int]) -> bool:
        """Pay as much of a reward as the wallet can hold, and return whether that is all of it.

        To refuse it would let one player's full wallet void everyone's result.
        """
        held, paid = balances_of(self._db, account), {}
        for name, amount in reward.items():
            old = held.get(name, 0)
            has_room = old or _currencies(held) < MAX_CURRENCIES
            paid[name] = min(amount, LARGEST_NUMBER - old) if has_room else 0
            held[name] = old + paid[name]
        self._enter(account, paid, {name: held[name] for name in paid})
        return paid == reward

    def _enter(self, account: str, changes: Mapping[str, int], new: Balances) -> None:
        if not changes:
            return
        db = self._db
        for currency, balance in new.items():
            db.put(wallets, account=account, currency=currency, balance=balance)
        last = db.value(select(func.max(ledger.c.number)).where(ledger.c.account == account)) or 0
        entry = {"id": self._id, "reason": self._reason, "changes": dict(changes), "balances": new}
        db.insert(ledger, account=account, number=last + 1, write_key=self.key, at=db.now, **entry)
        mention = db.inserting(ledger_mentions).values(write_key=self.key).on_conflict_do_nothing()
        db.run_each(mention, [{"account": id} for id in self._mentioned if id != account])

    def balances(self) -> dict[str, Balances]:
        """By account, the balances that it left, however long ago that was."""
        entries = self._db.find(ledger, ledger.c.account, write_key=self.key)
        return {entry.account: entry.balances for entry in entries}


def _currencies(balances: Balances) -> int:
    return sum(balance != 0 for balance in balances.values())


def balances_of(db: Transaction, account: str) -> Balances:
    return dict(sorted((row.currency, row.balance) for row in db.find(wallets, account=account)))


def exported(db: Transaction, account: str) -> dict[str, Any]:
    """An account's part of the economy, by the keys that it has in an export."""
    rows = db.find(ledger, ledger.c.number, account=account)
    entries = [LedgerEntry(**row._asdict()).model_dump() for row in rows]
    return {"wallet": balances_of(db, account), "ledger": entries}


def forget(db: Transaction, account: str) -> None:
    """Take an account's id out of others' ledgers. Its own rows are deleted along with it."""
    keys = select(ledger_mentions.c.write_key).where(ledger_mentions.c.account == account)
    texts = {name: func.replace(ledger.c[name], account, "deleted") for name in ("id", "reason")}
    db.run(ledger.update().where(ledger.c.write_key.in_(keys)).values(texts))


@route("GET /wallet", Who.PLAYER)
def wallet(call: RouteCall) -> Balances:
    """Your balance of each currency that you have ever had."""
    return balances_of(call.db, call.me.id)


@route("GET /ledger", Who.PLAYER)
def read_ledger(call: RouteCall, count: PageSize = 50, before: Before = None) -> list[LedgerEntry]:
    """The changes to your wallet, the newest first."""
    return read_ledger_for(call, call.me.id, count, before)


@route("GET /accounts/{account}/wallet", Who.SERVER)
def wallet_for(call: RouteCall, account: Id) -> Balances:
    return balances_of(call.db, existing(call.db, account).id)


@route("GET /accounts/{account}/ledger", Who.SERVER)
def read_ledger_for(
    call: RouteCall, account: Id, count: PageSize = 50, before: Before = None
) -> list[LedgerEntry]:
    query = ledger.select().filter_by(account=existing(call.db, account).id)
    query = query.where(ledger.c.number < before) if before else query
    rows = call.db.all(query.order_by(ledger.c.number.desc()).limit(count))
    return [LedgerEntry(**row._asdict()) for row in rows]
