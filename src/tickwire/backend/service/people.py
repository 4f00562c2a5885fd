"""Accounts, as other accounts see them."""

from collections.abc import Iterable

from tickwire.backend.models import Person
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import or_404
from tickwire.backend.service.tables import accounts


def person(account: Row) -> Person:
    return Person(id=account.id, name=account.name, display_name=account.display_name)


def is_banned(account: Row, now: float) -> bool:
    return bool((account.banned_until or 0) > now)


def people(db: Transaction, ids: Iterable[str], *, unbanned: bool = False) -> dict[str, Person]:
    """These accounts by id, without any that have been deleted."""
    rows = db.all(accounts.select().where(accounts.c.id.in_(list(ids))))
    return {row.id: person(row) for row in rows if not (unbanned and is_banned(row, db.now))}


def existing(db: Transaction, id: str) -> Row:
    return or_404(db.get(accounts, id=id), f"account {id}")


def lock_accounts(db: Transaction, ids: Iterable[str]) -> list[str]:
    """Lock the rows of the accounts that exist. Thousands would be too many for named locks."""
    query = accounts.select().with_only_columns(accounts.c.id).where(accounts.c.id.in_(list(ids)))
    return db.values(query.order_by(accounts.c.id).with_for_update(key_share=True))
