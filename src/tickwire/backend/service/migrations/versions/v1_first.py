"""The first schema."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


@dataclass
class _ColumnSpec:
    """A column, with the constraints and the index that are named after it."""

    kind: Any = Text
    key: bool = False
    nullable: bool = False
    unique: bool = False
    index: bool = False
    of: str | None = None
    """The column that it refers to, if it is a foreign key."""
    ondelete: str = "CASCADE"


def _create(table: str, /, **given: Any) -> None:
    """Each column is a `_ColumnSpec`, or just a type for one that is required and has no index."""
    specs = {n: c if isinstance(c, _ColumnSpec) else _ColumnSpec(c) for n, c in given.items()}
    keys = [name for name, spec in specs.items() if spec.key]
    op.create_table(
        table,
        *(sa.Column(n, c.kind, autoincrement=False, nullable=c.nullable) for n, c in specs.items()),
        sa.PrimaryKeyConstraint(*keys, name=f"pk_{table}"),
        *(
            sa.ForeignKeyConstraint([name], [spec.of], f"fk_{table}_{name}", ondelete=spec.ondelete)
            for name, spec in sorted(specs.items())
            if spec.of
        ),
        *(sa.UniqueConstraint(n, name=f"uq_{table}_{n}") for n, c in specs.items() if c.unique),
    )
    for name in sorted(name for name, spec in specs.items() if spec.index):
        op.create_index(f"ix_{table}_{name}", table, [name])


_KEY = _ColumnSpec(key=True)
_ACCOUNT_KEY = _ColumnSpec(key=True, of="accounts.id")
_OPTIONAL_TEXT = _ColumnSpec(nullable=True)
_UNIQUE_TEXT = _ColumnSpec(unique=True)
_INDEXED_TIME = _ColumnSpec(Double, index=True)


def upgrade() -> None:
    _create(
        "accounts",
        id=_KEY,
        name=_OPTIONAL_TEXT,
        folded=_ColumnSpec(nullable=True, unique=True),
        password=_OPTIONAL_TEXT,
        created=Double,
        banned_until=_ColumnSpec(Double, nullable=True),
        ban_reason=_OPTIONAL_TEXT,
    )
    _create("attempts", subject=_KEY, used=Integer, expires=_INDEXED_TIME)
    _create("boards", name=_KEY, rules=JSON, season=Integer, since=Double)
    _create("credentials", name=_KEY, digest=_UNIQUE_TEXT, trusted=Boolean)
    _create(
        "groups",
        id=_KEY,
        kind=Text,
        code=_UNIQUE_TEXT,
        game=_ColumnSpec(index=True),
        name=Text,
        details=JSON,
        seats=Integer,
        listed=Boolean,
        removed=JSON,
        expires=_INDEXED_TIME,
    )
    _create("queues", name=_KEY, rules=JSON)
    _create("replies", id=_KEY, sealed=LargeBinary, expires=_INDEXED_TIME)
    _create("results", id=_KEY, digest=Text)
    _create("settings", name=_KEY, value=JSON)
    _create(
        "turn_matches",
        id=_KEY,
        game=Text,
        version=Integer,
        status=Text,
        players=Integer,
        open=Boolean,
        turn=Integer,
        state=_OPTIONAL_TEXT,
        updated=Double,
    )
    op.create_index("ix_turn_matches_by_status", "turn_matches", ["status", "game", "updated"])
    _create(
        "entries",
        id=_KEY,
        queue=_ColumnSpec(of="queues.name", index=True),
        accounts=JSON,
        skill=Double,
        pings=JSON,
        private=Boolean,
        since=Double,
        expires=Double,
    )
    group = _ColumnSpec(of="groups.id", index=True)
    _create("members", account=_ACCOUNT_KEY, group_id=group, number=Integer, ready=Boolean)
    number = _ColumnSpec(BigInteger, key=True)
    _create("notices", account=_ACCOUNT_KEY, number=number, kind=Text, subject=Text, at=Double)
    queue = _ColumnSpec(key=True, of="queues.name")
    _create("ratings", account=_ACCOUNT_KEY, queue=queue, mu=Double, sigma=Double)
    _create(
        "records",
        account=_ACCOUNT_KEY,
        key=_KEY,
        etag=Text,
        public=Boolean,
        size=Integer,
        updated=Double,
        value=Text,
    )
    board, season = _ColumnSpec(key=True, of="boards.name"), _ColumnSpec(Integer, key=True)
    _create("scores", account=_ACCOUNT_KEY, board=board, season=season, sort=BigInteger, at=Double)
    op.create_index("ix_scores_in_order", "scores", ["board", "season", "sort", "at", "account"])
    _create(
        "servers",
        id=_KEY,
        credential=_ColumnSpec(of="credentials.name"),
        address=_UNIQUE_TEXT,
        invite=Text,
        game=Text,
        region=Text,
        queue=_OPTIONAL_TEXT,
        has_room=Boolean,
        heartbeat=JSON,
        expires=Double,
    )
    account = _ColumnSpec(of="accounts.id", index=True)
    _create("sessions", digest=_KEY, account=account, expires=_INDEXED_TIME)
    _create("tallies", board=board, season=season, node=number, total=Integer)
    _create(
        "turn_seats",
        match_id=_ColumnSpec(key=True, of="turn_matches.id"),
        seat=_ColumnSpec(Integer, key=True),
        account=_ColumnSpec(of="accounts.id", ondelete="SET NULL", nullable=True, index=True),
        joined=Boolean,
        resigned=Boolean,
        since=Integer,
        deadline=_ColumnSpec(Double, nullable=True, index=True),
        rank=_ColumnSpec(Integer, nullable=True),
    )
    _create(
        "matches",
        id=_KEY,
        queue=_ColumnSpec(of="queues.name"),
        credential=Text,
        teams=JSON,
        rated=Boolean,
        created=_INDEXED_TIME,
        server=_ColumnSpec(of="servers.id", ondelete="SET NULL", nullable=True, index=True),
        begun=Boolean,
    )
    _create(
        "places",
        account=_ACCOUNT_KEY,
        entry=_ColumnSpec(of="entries.id", nullable=True, index=True),
        match_id=_ColumnSpec(of="matches.id", nullable=True, index=True),
    )
