"""Banning an account."""

from tickwire.backend.models import BanRequest, Id
from tickwire.backend.service import boards, queues
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.people import existing
from tickwire.backend.service.tables import accounts
from tickwire.backend.service.tokens import FOR_GOOD

route = Routes("accounts")


def impose(db: Transaction, account: str, ban: BanRequest) -> None:
    db.lock("account", existing(db, account).id)
    until = FOR_GOOD if ban.seconds is None else db.now + ban.seconds
    db.change(accounts, {"id": account}, banned_until=until, ban_reason=ban.reason)
    queues.withdraw_from_all(db, account)
    if ban.erase_scores:
        boards.erase(db, account)


def lift(db: Transaction, account: str) -> None:
    db.change(accounts, {"id": existing(db, account).id}, banned_until=None, ban_reason=None)


@route("PUT /accounts/{account}/ban", Who.SERVER)
def ban(call: RouteCall, account: Id, ban: BanRequest) -> None:
    """It can then only log out, export itself and delete itself."""
    impose(call.db, account, ban)


@route("DELETE /accounts/{account}/ban", Who.SERVER)
def unban(call: RouteCall, account: Id) -> None:
    lift(call.db, account)
