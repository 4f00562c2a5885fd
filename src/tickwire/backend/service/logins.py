"""Names and passwords, as people type them."""

import functools
import threading
import unicodedata

import argon2
import precis_i18n

from tickwire.backend.service import attempts
from tickwire.backend.service.calls import RouteCall
from tickwire.backend.service.context import PASSWORD_HASHER
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import Problem, invalid
from tickwire.backend.service.tables import accounts

MAX_NAME = 32

_BLANK_BRAILLE = "\u2800"
_NICKNAME = precis_i18n.get_profile("NicknameCasePreserved")
_hashing = threading.BoundedSemaphore(4)


def clean_name(text: str, field: str = "name") -> str:
    """Normalise a name by RFC 8266: in NFKC, with its spaces tidied and nothing invisible."""
    try:
        name = _NICKNAME.enforce(text.strip())
    except UnicodeError as error:
        why = getattr(error, "reason", "").rpartition("/")[2].replace("_", " ")
        raise invalid(f"{field}: that cannot be a name ({why})") from None
    if _BLANK_BRAILLE in name:
        raise invalid(f"{field}: that cannot be a name (an invisible character)")
    if len(name) > MAX_NAME:
        raise invalid(f"{field}: it can have at most {MAX_NAME} characters")
    return name


def folded(text: str) -> str:
    """The form that all spellings of a name share. Upper-casing first folds the dotless i."""
    upper = unicodedata.normalize("NFKD", clean_name(text)).casefold().upper()
    return unicodedata.normalize("NFKC", upper.casefold())


def hashed(password: str, hasher: argon2.PasswordHasher = PASSWORD_HASHER) -> str:
    with _hashing:
        return hasher.hash(unicodedata.normalize("NFKC", password))


@functools.cache
def _decoy(hasher: argon2.PasswordHasher) -> str:
    return hashed("so that a name which does not exist takes as long", hasher)


def check_password(call: RouteCall, name: str, password: str) -> Row:
    """Verify a password, and return the account, locked.

    A try is counted before it is made, so making many at once gains nothing.
    """
    key, hasher = folded(name), call.service.password_hasher
    limits = attempts.on_logins(key, call.host)

    def begin(db: Transaction) -> Row | None:
        attempts.spend(db, limits)
        return db.get(accounts, folded=key)

    wrong = Problem(401, "wrong_password", "wrong name or password")
    found = call.service.database.write(begin)
    stored = found.password if found else _decoy(hasher)
    try:
        with _hashing:
            hasher.verify(stored, unicodedata.normalize("NFKC", password))
    except argon2.exceptions.VerifyMismatchError:
        raise wrong from None
    if found:
        call.service.database.write(lambda db: attempts.refund(db, limits))
        call.db.lock("account", found.id)
    if (account := call.db.get(accounts, folded=key, password=stored)) is None:
        raise wrong  # The password was changed while it was being checked.
    return account
