"""The stored schema. A change here needs a migration: see docs/backend-operations.md."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

metadata = sql.MetaData(
    naming_convention={
        "ix": "ix_%(column_0_label)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _table(name: str, /, **columns: Any) -> sql.Table:
    """Each column is a `Column`, or just a type for one that is required and has no index."""
    table = sql.Table(name, metadata)
    for key, given in columns.items():
        column = given if isinstance(given, Column) else Column(given, nullable=False)
        column.name = column.key = key
        table.append_column(column)
    return table


def _key(kind: Any = Text) -> Column[Any]:
    return Column(kind, primary_key=True, autoincrement=False)


def _indexed(kind: Any) -> Column[Any]:
    return Column(kind, nullable=False, index=True)


def _unique(kind: Any) -> Column[Any]:
    return Column(kind, nullable=False, unique=True)


def _optional(kind: Any, **options: Any) -> Column[Any]:
    return Column(kind, nullable=True, **options)


def _of(target: str, ondelete: str = "CASCADE", **options: Any) -> Column[Any]:
    """A foreign key, which is required unless it is said to be `nullable`."""
    options.setdefault("nullable", False)
    return Column(Text, sql.ForeignKey(target, ondelete=ondelete), **options)


def _account_key() -> Column[Any]:
    return _of("accounts.id", primary_key=True)


settings = _table("settings", name=_key(), value=JSON)
accounts = _table(
    "accounts",
    id=_key(),
    name=_optional(Text),
    folded=_optional(Text, unique=True),
    password=_optional(Text),
    created=Double,
    banned_until=_optional(Double),
    ban_reason=_optional(Text),
)
sessions = _table(
    "sessions", digest=_key(), account=_of("accounts.id", index=True), expires=_indexed(Double)
)
credentials = _table("credentials", name=_key(), digest=_unique(Text), trusted=Boolean)
attempts = _table("attempts", subject=_key(), used=Integer, expires=_indexed(Double))
codes = _table(
    "codes",
    code=_key(),
    room=Text,
    host_key=Text,
    term=Integer,
    relay_host=_optional(Text),
    relay_port=Integer,
    expires=_indexed(Double),
)
replies = _table("replies", id=_key(), sealed=LargeBinary, expires=_indexed(Double))
notices = _table(
    "notices", account=_account_key(), number=_key(BigInteger), kind=Text, subject=Text, at=Double
)
records = _table(
    "records",
    account=_account_key(),
    key=_key(),
    etag=Text,
    public=Boolean,
    size=Integer,
    updated=Double,
    value=Text,
)
boards = _table("boards", name=_key(), rules=JSON, season=Integer, since=Double)
scores = _table(
    "scores",
    account=_account_key(),
    board=_of("boards.name", primary_key=True),
    season=_key(Integer),
    sort=BigInteger,
    at=Double,
)
sql.Index("ix_scores_in_order", *scores.c["board", "season", "sort", "at", "account"])
tallies = _table(
    "tallies",
    board=_of("boards.name", primary_key=True),
    season=_key(Integer),
    node=_key(BigInteger),
    total=Integer,
)
results = _table("results", id=_key(), digest=Text)
queues = _table("queues", name=_key(), rules=JSON)
ratings = _table(
    "ratings",
    account=_account_key(),
    queue=_of("queues.name", primary_key=True),
    mu=Double,
    sigma=Double,
)
groups = _table(
    "groups",
    id=_key(),
    kind=Text,
    code=_unique(Text),
    game=_indexed(Text),
    name=Text,
    details=JSON,
    seats=Integer,
    listed=Boolean,
    removed=JSON,
    expires=_indexed(Double),
)
members = _table(
    "members",
    account=_account_key(),
    group_id=_of("groups.id", index=True),
    number=Integer,
    ready=Boolean,
)
servers = _table(
    "servers",
    id=_key(),
    credential=_of("credentials.name"),
    address=_unique(Text),
    invite=Text,
    game=Text,
    region=Text,
    queue=_optional(Text),
    has_room=Boolean,
    heartbeat=JSON,
    expires=Double,
)
entries = _table(
    "entries",
    id=_key(),
    queue=_of("queues.name", index=True),
    accounts=JSON,
    skill=Double,
    pings=JSON,
    private=Boolean,
    since=Double,
    expires=Double,
)
matches = _table(
    "matches",
    id=_key(),
    queue=_of("queues.name"),
    credential=Text,
    teams=JSON,
    rated=Boolean,
    created=_indexed(Double),
    server=_of("servers.id", "SET NULL", nullable=True, index=True),
    begun=Boolean,
)
"""A match is open for as long as it has a server."""
places = _table(
    "places",
    account=_account_key(),
    entry=_of("entries.id", nullable=True, index=True),
    match_id=_of("matches.id", nullable=True, index=True),
)
"""An account has one row at most, and so is in one queue or one match."""
turn_matches = _table(
    "turn_matches",
    id=_key(),
    game=Text,
    version=Integer,
    status=Text,
    players=Integer,
    open=Boolean,
    turn=Integer,
    state=_optional(Text),
    updated=Double,
)
sql.Index("ix_turn_matches_by_status", *turn_matches.c["status", "game", "updated"])
turn_seats = _table(
    "turn_seats",
    match_id=_of("turn_matches.id", primary_key=True),
    seat=_key(Integer),
    account=_of("accounts.id", "SET NULL", nullable=True, index=True),
    joined=Boolean,
    resigned=Boolean,
    since=Integer,
    deadline=_optional(Double, index=True),
    rank=_optional(Integer),
)

worlds = _table(
    "worlds", name=_key(), secret=Text, epoch=Double, version=BigInteger, last_player=BigInteger
)
world_nodes = _table(
    "world_nodes", world=_key(), id=_key(), address=Text, expires=Double, draining=Boolean
)
zones = _table(
    "zones",
    world=_key(),
    id=_key(BigInteger),
    area=JSON,
    root=Integer,  # which of the first zones it is a part of
    retired=Boolean,
    node=Text,
    address=Text,
    fence=BigInteger,
    expires=Double,
    since=Double,  # when it was last taken or given up
    synced=BigInteger,  # the version of the zone map at its last checkpoint
    players=Integer,
    cut=_optional(JSON),
    state=_optional(Text),
)
things = _table(
    "things",
    world=_key(),
    id=_key(BigInteger),
    zone=_indexed(BigInteger),
    rank=BigInteger,
    key=_optional(Text, index=True),
    record=_optional(Text),
    saved=Double,
)
world_bans = _table(
    "world_bans",
    id=Column(Integer, primary_key=True),
    world=Text,
    key=_optional(Text),
    address=_optional(Text),
    reason=Text,
    until=Double,
)
world_bans.dialect_options["sqlite"]["autoincrement"] = True
