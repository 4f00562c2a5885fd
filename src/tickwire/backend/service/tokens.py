"""Bearer tokens, of players and of game servers. Only their hashes are stored."""

import hashlib
import math
import secrets
from pathlib import Path

from tickwire.backend.models.accounts import Session
from tickwire.backend.models.common import Person
from tickwire.backend.saving import write_whole
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.people import is_banned
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.tables import accounts, credentials, sessions, settings
from tickwire.play.bans import ban_notice

DAY = 24 * 3600
NAMED_LIFE, GUEST_LIFE = 30 * DAY, 730 * DAY
"""A guest's token is the only way to that account."""
MAX_SESSIONS = 20
PLAYER_PREFIX, SERVER_PREFIX = "twp_", "tws_"
FOR_GOOD = 1e15


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def unknown(why: str = "the token is wrong, has expired or has been revoked") -> Problem:
    return Problem(401, "unauthorized", why, {"WWW-Authenticate": "Bearer"})


def open_session(db: Transaction, account: Person, token: str | None = None) -> Session:
    """With a token, this renews it."""
    token = token or PLAYER_PREFIX + secrets.token_urlsafe(32)
    expires = db.now + (NAMED_LIFE if account.name else GUEST_LIFE)
    db.put(sessions, digest=digest(token), account=account.id, expires=expires)
    for old in db.find(sessions, sessions.c.expires.desc(), account=account.id)[MAX_SESSIONS:]:
        db.delete(sessions, digest=old.digest)
    return Session(token=token, expires=expires, account=account)


def account_of(db: Transaction, token: str) -> Row:
    live = (sessions.c.digest == digest(token)) & (sessions.c.expires > db.now)
    if (account := db.first(accounts.select().join(sessions).where(live))) is None:
        raise unknown()
    return account


def check_ban(account: Row, now: float) -> None:
    if is_banned(account, now):
        until = account.banned_until
        seconds = math.inf if until >= FOR_GOOD else until - now
        raise Problem(403, "banned", ban_notice(account.ban_reason, seconds))


def new_credential(db: Transaction, name: str, *, trusted: bool) -> str:
    token = SERVER_PREFIX + secrets.token_urlsafe(32)
    db.insert(credentials, name=name, digest=digest(token), trusted=trusted)
    return token


def write_first_credential(db: Transaction, file: Path) -> None:
    """Once in the life of a database, and never over a file that is there."""
    db.lock("first credential")
    if not (db.get(settings, name="first credential") or file.exists()):
        db.insert(settings, name="first credential", value=True)
        write_whole(file, f"{new_credential(db, 'first', trusted=True)}\n".encode(), 0o600)


def credential_of(db: Transaction, token: str) -> Row:
    if (credential := db.get(credentials, digest=digest(token))) is None:
        raise unknown()
    return credential
