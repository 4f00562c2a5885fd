"""Banning an account, and telling the servers that must put it out."""

import math

from sqlalchemy import select

from tickwire.backend.match_models import TICKET_LIFE, AccountBan
from tickwire.backend.models import BanRequest, Id
from tickwire.backend.service import boards, queues
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.people import existing
from tickwire.backend.service.tables import accounts, attendance, tickets
from tickwire.backend.service.tokens import FOR_GOOD
from tickwire.server.ban_list import ban_notice

route = Routes("accounts")

_MOST_RECENT = 200
"""A server is told of so many new bans. It learns of any other when that account arrives."""


def impose(db: Transaction, account: str, ban: BanRequest) -> None:
    db.lock("account", existing(db, account).id)
    until = FOR_GOOD if ban.seconds is None else db.now + ban.seconds
    values = {"banned_until": until, "ban_reason": ban.reason, "banned_at": db.now}
    db.change(accounts, {"id": account}, **values)
    queues.withdraw_from_all(db, account)
    if ban.erase_scores:
        boards.erase(db, account)


def lift(db: Transaction, account: str) -> None:
    values = {"banned_until": None, "ban_reason": None, "banned_at": None}
    db.change(accounts, {"id": existing(db, account).id}, **values)


def bans_for(db: Transaction, server: str, credential: Row) -> list[AccountBan]:
    """The banned accounts that are on a server, and those that may still hold a ticket for it."""
    banned = select(*accounts.c["id", "banned_at", "banned_until", "ban_reason"])
    banned = banned.where(accounts.c.banned_until > db.now)
    present = banned.join(attendance).where(attendance.c.server == server)
    recent = banned.where(accounts.c.banned_at > db.now - TICKET_LIFE - 1)
    if not credential.trusted:
        recent = recent.join(tickets).where(tickets.c.server == server)
    recent = recent.order_by(accounts.c.banned_at.desc(), accounts.c.id).limit(_MOST_RECENT)
    found = {row.id: row for row in (*db.all(present), *db.all(recent))}
    return [AccountBan(account=id, notice=_notice(found[id], db.now)) for id in sorted(found)]


def _notice(account: Row, now: float) -> str:
    """The ban may have been made after this transaction read the clock."""
    until = account.banned_until
    left = round(until - max(now, account.banned_at or now), 3)
    return ban_notice(account.ban_reason, math.inf if until >= FOR_GOOD else left)


@route("PUT /accounts/{account}/ban", Who.SERVER)
def ban(call: RouteCall, account: Id, ban: BanRequest) -> None:
    """It is put out of every server, and can then only log out, export and delete itself."""
    impose(call.db, account, ban)


@route("DELETE /accounts/{account}/ban", Who.SERVER)
def unban(call: RouteCall, account: Id) -> None:
    lift(call.db, account)
