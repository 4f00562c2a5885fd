"""Bearer tokens, of players and of game servers. Only their hashes are stored."""

import base64
import hashlib
import itertools
import math
from pathlib import Path
from random import Random

from tickwire.backend.models import LoginSession, Person
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.people import is_banned
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.tables import accounts, credentials, sessions, settings
from tickwire.net.atomic import PRIVATE, Draft, is_vacant
from tickwire.server.ban_list import ban_notice

DAY = 24 * 3600
NAMED_LIFE, GUEST_LIFE = 30 * DAY, 730 * DAY
"""A guest's token lasts long, since it is the only way to that account."""
MAX_SESSIONS = 20
PLAYER_PREFIX, SERVER_PREFIX = "twp_", "tws_"
FOR_GOOD = 1e15
_FIRST_CREDENTIAL = "first credential"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def unknown(why: str = "the token is wrong, has expired or has been revoked") -> Problem:
    return Problem(401, "unauthorized", why, {"WWW-Authenticate": "Bearer"})


def _new_token(prefix: str, source: Random) -> str:
    return prefix + base64.urlsafe_b64encode(source.randbytes(32)).rstrip(b"=").decode()


def open_session(db: Transaction, account: Person, token: str | None = None) -> LoginSession:
    """Make a session, or with a `token` renew that one."""
    token = token or _new_token(PLAYER_PREFIX, db.random)
    expires = db.now + (NAMED_LIFE if account.name else GUEST_LIFE)
    db.put(sessions, digest=digest(token), account=account.id, expires=expires)
    for old in db.find(sessions, sessions.c.expires.desc(), account=account.id)[MAX_SESSIONS:]:
        db.delete(sessions, digest=old.digest)
    return LoginSession(token=token, expires=expires, account=account)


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
    token = _new_token(SERVER_PREFIX, db.random)
    db.insert(credentials, name=name, digest=digest(token), trusted=trusted)
    return token


def write_first_credential(database: Database, file: Path) -> None:
    """Write a game server's token to a file: once for a database, or in place of an empty file.

    The file is written before the database has the token, and renamed after. So a full disk can
    leave neither a file whose token is unknown, nor a token that is in no file.
    """
    token = _new_token(SERVER_PREFIX, database.random)

    def is_due(db: Transaction) -> bool:
        return is_vacant(file) and (file.exists() or not db.get(settings, name=_FIRST_CREDENTIAL))

    def register(db: Transaction) -> bool:
        db.lock(_FIRST_CREDENTIAL)
        if not is_due(db):
            return False
        db.put(settings, name=_FIRST_CREDENTIAL, value=True)
        # Game servers may hold copies of what an emptied file had, so that token stays valid.
        names = itertools.chain(["first"], (f"first-{n}" for n in itertools.count(2)))
        name = next(each for each in names if not db.get(credentials, name=each))
        db.insert(credentials, name=name, digest=digest(token), trusted=True)
        return True

    if database.read(is_due):
        with Draft(file, PRIVATE) as draft:
            draft.write(f"{token}\n".encode())
            if database.write(register):
                draft.commit_if_vacant()


def credential_of(db: Transaction, token: str) -> Row:
    if (credential := db.get(credentials, digest=digest(token))) is None:
        raise unknown()
    return credential
