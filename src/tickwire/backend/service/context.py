"""What one instance of the backend has besides its routes."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import argon2
from starlette.concurrency import run_in_threadpool

from tickwire.backend.models import Board
from tickwire.backend.rules import Rules
from tickwire.backend.service import seasons, tables
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.rate_limits import RateLimiter
from tickwire.backend.service.relaying import Relaying
from tickwire.backend.service.room_index import RoomIndex
from tickwire.backend.service.tokens import SERVER_PREFIX, digest
from tickwire.net.ping import ping
from tickwire.transport.ticket_signing import TicketIssuer

T = TypeVar("T")

CLUSTER = "nats cluster"
"""The name of the credential that nodes call with. No operator's name can have a space."""
RATE_LIMIT = 30
"""The calls a second that one account may make, by default."""
_LISTER_FACTOR = 10
"""A list-only credential may call this many times as often, since many servers can share it."""
PASSWORD_HASHER = argon2.PasswordHasher(time_cost=2, memory_cost=19 << 10, parallelism=1)
"""These parameters are what OWASP asks of Argon2id."""


class RunBlocking(Protocol):
    """Runs a function that may block, as each route's does, without holding up the others."""

    async def __call__(self, function: Callable[..., T], /, *args: Any) -> T: ...


class Service:
    """What the routes of one backend instance share: the database, keys and games' rules."""

    def __init__(
        self, database: Database, rules: Iterable[Rules] = (), rate_limit: float = RATE_LIMIT
    ) -> None:
        """`rate_limit` is in calls a second for each account. With 0 there is no limit."""
        self.database = database
        self.rules = {each.name: each for each in rules}
        self.player_limiter = RateLimiter(rate_limit, database.clock)
        self.lister_limiter = RateLimiter(rate_limit * _LISTER_FACTOR, database.clock)
        self.issuer = TicketIssuer(database.write(partial(_secret, "ticket key")))
        self.relay_secret = database.write(partial(_secret, "relay key"))
        self.room_index = RoomIndex()
        self.relay: Relaying | None = None
        """This instance's relay. With none, it gives out no join codes."""
        # A simulation replaces these three, since it has no threads, no sockets and no secrets.
        self.run_blocking: RunBlocking = run_in_threadpool
        self.ping: Callable[..., list[float | None]] = ping
        self.password_hasher = PASSWORD_HASHER
        for each in self.rules.values():
            _declare_boards(database, each)

    def cluster_token(self) -> str:
        """The token with which any instance makes the calls that nodes send by NATS."""

        def make(db: Transaction) -> str:
            token = SERVER_PREFIX + _secret("cluster key", db).hex()
            db.put(tables.credentials, name=CLUSTER, digest=digest(token), trusted=True)
            return token

        return self.database.write(make)


def _declare_boards(database: Database, rules: Rules) -> None:
    boards = rules.leaderboards
    if not (isinstance(boards, Sequence) and all(isinstance(each, Board) for each in boards)):
        raise ValueError(f"{type(rules).__name__}.leaderboards must be a tuple of Board objects")
    for board in boards:
        try:
            database.write(partial(seasons.declare, board=board))
        except Problem as problem:
            raise ValueError(f"{type(rules).__name__}.leaderboards: {problem}") from None


def _secret(name: str, db: Transaction) -> bytes:
    db.lock("secret", name)
    if (row := db.get(tables.settings, name=name)) is not None:
        return bytes.fromhex(row.value)
    db.insert(tables.settings, name=name, value=(secret := db.random.randbytes(32)).hex())
    return secret
