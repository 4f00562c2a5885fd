"""What one instance of the backend has besides its routes."""

import secrets
from collections.abc import Iterable
from functools import partial

from tickwire.backend.rules import Rules
from tickwire.backend.service import tables
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.relaying import Relaying
from tickwire.transport.gate import Issuer


class Service:
    def __init__(self, database: Database, rules: Iterable[Rules] = ()) -> None:
        self.database = database
        self.rules = {each.name: each for each in rules}
        self.issuer = Issuer(database.write(partial(_secret, "ticket key")))
        self.relay_secret = database.write(partial(_secret, "relay key"))
        self.relay: Relaying | None = None
        """This instance's. With none, it gives out no join codes."""


def _secret(name: str, db: Transaction) -> bytes:
    if (row := db.get(tables.settings, name=name)) is not None:
        return bytes.fromhex(row.value)
    db.insert(tables.settings, name=name, value=(secret := secrets.token_bytes(32)).hex())
    return secret


def new_id() -> str:
    return secrets.token_hex(16)
