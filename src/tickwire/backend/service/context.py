"""What one instance of the backend has besides its routes."""

from collections.abc import Iterable
from functools import partial

from tickwire.backend.rules import Rules
from tickwire.backend.service import tables
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.relaying import Relaying
from tickwire.backend.service.tokens import SERVER_PREFIX, digest
from tickwire.transport.ticket_signing import TicketIssuer

CLUSTER = "nats cluster"
"""The name of the credential that nodes call with. No operator's name can have a space."""


class Service:
    """What the routes of one backend instance share: the database, keys and games' rules."""

    def __init__(self, database: Database, rules: Iterable[Rules] = ()) -> None:
        self.database = database
        self.rules = {each.name: each for each in rules}
        self.issuer = TicketIssuer(database.write(partial(_secret, "ticket key")))
        self.relay_secret = database.write(partial(_secret, "relay key"))
        self.relay: Relaying | None = None
        """This instance's relay. With none, it gives out no join codes."""

    def cluster_token(self) -> str:
        """The token with which any instance makes the calls that nodes send by NATS."""

        def make(db: Transaction) -> str:
            token = SERVER_PREFIX + _secret("cluster key", db).hex()
            db.put(tables.credentials, name=CLUSTER, digest=digest(token), trusted=True)
            return token

        return self.database.write(make)


def _secret(name: str, db: Transaction) -> bytes:
    db.lock("secret", name)
    if (row := db.get(tables.settings, name=name)) is not None:
        return bytes.fromhex(row.value)
    db.insert(tables.settings, name=name, value=(secret := db.random.randbytes(32)).hex())
    return secret
