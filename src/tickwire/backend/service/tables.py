"""The stored schema. A change here needs a migration: see docs/backend-operations.md."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(column_0_label)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _table(name: str, *parts: Any, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


def _column(name: str, *kind: Any, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=nullable, **options)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return _column(name, kind, primary_key=True, autoincrement=False)


def _of(name: str, target: str, ondelete: str = "CASCADE", **options: Any) -> Column[Any]:
    return _column(name, Text, ForeignKey(target, ondelete=ondelete), **options)


def _account(**options: Any) -> Column[Any]:
    return _of("account", "accounts.id", **options)


settings = _table("settings", _key("name"), _column("value", JSON))
accounts = _table(
    "accounts",
    _key("id"),
    _column("name", Text, nullable=True),
    _column("folded", Text, nullable=True, unique=True),
    _column("password", Text, nullable=True),
    _column("created", Double),
    _column("banned_until", Double, nullable=True),
    _column("ban_reason", Text, nullable=True),
)
sessions = _table(
    "sessions", _key("digest"), _account(index=True), _column("expires", Double, index=True)
)
credentials = _table(
    "credentials", _key("name"), _column("digest", Text, unique=True), _column("trusted", Boolean)
)
attempts = _table(
    "attempts", _key("subject"), _column("used", Integer), _column("expires", Double, index=True)
)
codes = _table(
    "codes",
    _key("code"),
    _column("room", Text),
    _column("host_key", Text),
    _column("term", Integer),
    _column("relay_host", Text, nullable=True),
    _column("relay_port", Integer),
    _column("expires", Double, index=True),
)
replies = _table(
    "replies", _key("id"), _column("sealed", LargeBinary), _column("expires", Double, index=True)
)
notices = _table(
    "notices",
    _account(primary_key=True),
    _key("number", BigInteger),
    _column("kind", Text),
    _column("subject", Text),
    _column("at", Double),
)
records = _table(
    "records",
    _account(primary_key=True),
    _key("key"),
    _column("etag", Text),
    _column("public", Boolean),
    _column("size", Integer),
    _column("updated", Double),
    _column("value", Text),
)
boards = _table(
    "boards",
    _key("name"),
    _column("rules", JSON),
    _column("season", Integer),
    _column("since", Double),
)
scores = _table(
    "scores",
    _account(primary_key=True),
    _of("board", "boards.name", primary_key=True),
    _key("season", Integer),
    _column("sort", BigInteger),
    _column("at", Double),
    Index("ix_scores_in_order", "board", "season", "sort", "at", "account"),
)
tallies = _table(
    "tallies",
    _of("board", "boards.name", primary_key=True),
    _key("season", Integer),
    _key("node", BigInteger),
    _column("total", Integer),
)
results = _table("results", _key("id"), _column("digest", Text))
queues = _table("queues", _key("name"), _column("rules", JSON))
ratings = _table(
    "ratings",
    _account(primary_key=True),
    _of("queue", "queues.name", primary_key=True),
    _column("mu", Double),
    _column("sigma", Double),
)
groups = _table(
    "groups",
    _key("id"),
    _column("kind", Text),
    _column("code", Text, unique=True),
    _column("game", Text, index=True),
    _column("name", Text),
    _column("details", JSON),
    _column("seats", Integer),
    _column("listed", Boolean),
    _column("removed", JSON),
    _column("expires", Double, index=True),
)
members = _table(
    "members",
    _account(primary_key=True),
    _of("group_id", "groups.id", index=True),
    _column("number", Integer),
    _column("ready", Boolean),
)
servers = _table(
    "servers",
    _key("id"),
    _of("credential", "credentials.name"),
    _column("address", Text, unique=True),
    _column("invite", Text),
    _column("game", Text),
    _column("region", Text),
    _column("queue", Text, nullable=True),
    _column("has_room", Boolean),
    _column("heartbeat", JSON),
    _column("expires", Double),
)
entries = _table(
    "entries",
    _key("id"),
    _of("queue", "queues.name", index=True),
    _column("accounts", JSON),
    _column("skill", Double),
    _column("pings", JSON),
    _column("private", Boolean),
    _column("since", Double),
    _column("expires", Double),
)
matches = _table(
    "matches",
    _key("id"),
    _of("queue", "queues.name"),
    _column("credential", Text),
    _column("teams", JSON),
    _column("rated", Boolean),
    _column("created", Double, index=True),
    _of("server", "servers.id", "SET NULL", nullable=True, index=True),
    _column("begun", Boolean),
)
"""A match is open for as long as it has a server."""
places = _table(
    "places",
    _account(primary_key=True),
    _of("entry", "entries.id", nullable=True, index=True),
    _of("match_id", "matches.id", nullable=True, index=True),
)
"""An account has one row at most, and so is in one queue or one match."""
turn_matches = _table(
    "turn_matches",
    _key("id"),
    _column("game", Text),
    _column("version", Integer),
    _column("status", Text),
    _column("players", Integer),
    _column("open", Boolean),
    _column("turn", Integer),
    _column("state", Text, nullable=True),
    _column("updated", Double),
    Index("ix_turn_matches_by_status", "status", "game", "updated"),
)
turn_seats = _table(
    "turn_seats",
    _of("match_id", "turn_matches.id", primary_key=True),
    _key("seat", Integer),
    _account(ondelete="SET NULL", nullable=True, index=True),
    _column("joined", Boolean),
    _column("resigned", Boolean),
    _column("since", Integer),
    _column("deadline", Double, nullable=True, index=True),
    _column("rank", Integer, nullable=True),
)

worlds = _table(
    "worlds",
    _key("name"),
    _column("secret", Text),
    _column("epoch", Double),
    _column("version", BigInteger),
    _column("last_player", BigInteger),
)
world_nodes = _table(
    "world_nodes",
    _key("world"),
    _key("id"),
    _column("address", Text),
    _column("expires", Double),
    _column("draining", Boolean),
)
zones = _table(
    "zones",
    _key("world"),
    _key("id", BigInteger),
    _column("area", JSON),
    _column("root", Integer),  # which of the first zones it is a part of
    _column("retired", Boolean),
    _column("node", Text),
    _column("address", Text),
    _column("fence", BigInteger),
    _column("expires", Double),
    _column("since", Double),  # when it was last taken or given up
    _column("synced", BigInteger),  # the version of the zone map at its last checkpoint
    _column("players", Integer),
    _column("cut", JSON, nullable=True),
    _column("state", Text, nullable=True),
)
things = _table(
    "things",
    _key("world"),
    _key("id", BigInteger),
    _column("zone", BigInteger, index=True),
    _column("rank", BigInteger),
    _column("key", Text, nullable=True, index=True),
    _column("record", Text, nullable=True),
    _column("saved", Double),
)
world_bans = _table(
    "world_bans",
    Column("id", Integer, primary_key=True),
    _column("world", Text),
    _column("key", Text, nullable=True),
    _column("address", Text, nullable=True),
    _column("reason", Text),
    _column("until", Double),
    sqlite_autoincrement=True,
)
