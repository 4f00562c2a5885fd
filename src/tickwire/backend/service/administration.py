"""What an operator does from the command line. There is no route for any of it."""

import re

from tickwire.backend.service import logins, server_list, tables
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import invalid, missing, or_404
from tickwire.backend.service.tables import accounts, credentials, sessions
from tickwire.backend.service.tokens import new_credential


def look_up(db: Transaction, text: str) -> Row:
    """Find an account by its id, or else by its name."""
    by_id = db.get(accounts, id=text.strip().lower())
    return or_404(by_id or db.get(accounts, folded=logins.folded(text)), f"account {text}")


def set_password(db: Transaction, text: str, password: str) -> None:
    if (account := look_up(db, text)).name is None:
        raise invalid("a guest has no password")
    db.lock("account", account.id)
    db.change(accounts, {"id": account.id}, password=logins.hashed(password))
    db.delete(sessions, account=account.id)


def add_credential(db: Transaction, name: str, *, trusted: bool) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name) or db.get(credentials, name=name):
        raise invalid(f"{name!r} is taken, or is not a name of letters, digits, dots and dashes")
    return new_credential(db, name, trusted=trusted)


def revoke(db: Transaction, name: str) -> None:
    server_list.unlist(db, tables.servers.c.credential == name)
    if not db.delete(credentials, name=name):
        raise missing(f"token named {name}")


def credential_kinds(db: Transaction) -> dict[str, str]:
    rows = db.find(credentials, credentials.c.name)
    return {row.name: "trusted" if row.trusted else "list only" for row in rows}
