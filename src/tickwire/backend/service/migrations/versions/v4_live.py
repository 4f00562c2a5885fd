"""Presence, wallets, friends, versions, backfill, rematches and rooms."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_OPTIONAL_COLUMNS: dict[str, dict[str, Any]] = {
    "members": {"version": sa.Text},
    "servers": {"version": sa.Text, "sequences": sa.JSON},
    "entries": {"version": sa.Text, "client": sa.Text, "rematch_of": sa.Text},
    "matches": {
        "version": sa.Text,
        "region": sa.Text,
        "details": sa.JSON,
        "team_size": sa.Integer,
        "replaced": sa.JSON,
        "rematch_of": sa.Text,
        "ended": sa.Double,
        "cancelled_on": sa.Text,
    },
    "places": {
        "team": sa.Integer,
        "search": sa.JSON,
        "proposal": sa.Text,
        "confirmer": sa.Text,
        "confirm_by": sa.Double,
        "free_from": sa.Double,
    },
}
_FLAGS = ("servers", "draining"), ("entries", "paused")
_INDEXES = (
    ("entries", "rematch_of"),
    ("matches", "cancelled_on"),
    ("places", "proposal"),
    ("places", "confirm_by"),
    ("served_versions", "expires"),
    ("tickets", "expires"),
    ("expected", "match_id"),
    ("last_matches", "match_id"),
    ("last_matches", "deadline"),
)


def _reference(table: str, column: str, target: str = "accounts.id", nullable: bool = False) -> Any:
    key = sa.ForeignKey(target, name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")
    return sa.Column(column, sa.Text(), key, nullable=nullable)


def _index(table: str, *columns: str) -> None:
    for column in columns:
        op.create_index(op.f(f"ix_{table}_{column}"), table, [column])


def upgrade() -> None:
    for change in (_accounts, _economy, _friends, _matchmaking, _rooms):
        change()


def _accounts() -> None:
    op.add_column("accounts", sa.Column("banned_at", sa.Double(), nullable=True))
    op.add_column("accounts", sa.Column("display_name", sa.Text(), nullable=True))
    op.create_index(op.f("ix_accounts_banned_at"), "accounts", ["banned_at"])
    with op.batch_alter_table("ratings") as ratings:
        ratings.drop_constraint(op.f("fk_ratings_queue"), type_="foreignkey")
    server = sa.ForeignKey("servers.id", name=op.f("fk_attendance_server"), ondelete="CASCADE")
    op.create_table(
        "attendance",
        _reference("attendance", "account"),
        sa.Column("server", sa.Text(), server, nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("match_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("account", "server", name=op.f("pk_attendance")),
    )
    op.create_index(op.f("ix_attendance_server"), "attendance", ["server"])
    op.create_table(
        "presence",
        _reference("presence", "account"),
        sa.Column("client", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "client", name=op.f("pk_presence")),
    )
    op.create_index(op.f("ix_presence_expires"), "presence", ["expires"])


def _economy() -> None:
    op.create_table(
        "wallets",
        _reference("wallets", "account"),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("balance", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("account", "currency", name=op.f("pk_wallets")),
    )
    op.create_table(
        "ledger",
        _reference("ledger", "account"),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("write_key", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.Column("balances", sa.JSON(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "number", name=op.f("pk_ledger")),
    )
    op.create_index(op.f("ix_ledger_write_key"), "ledger", ["write_key"])
    op.create_table(
        "ledger_mentions",
        _reference("ledger_mentions", "account"),
        sa.Column("write_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("account", "write_key", name=op.f("pk_ledger_mentions")),
    )
    op.create_table(
        "writes",
        sa.Column("write_key", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("records", sa.JSON(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("write_key", name=op.f("pk_writes")),
    )


def _friends() -> None:
    op.create_table(
        "relations",
        _reference("relations", "account"),
        _reference("relations", "other"),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "other", name=op.f("pk_relations")),
    )
    _index("relations", "other")
    op.create_table(
        "announced",
        _reference("announced", "account"),
        sa.Column("place", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_announced")),
    )
    op.create_table(
        "invitations",
        sa.Column("id", sa.Text(), nullable=False),
        _reference("invitations", "sender"),
        _reference("invitations", "recipient"),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_invitations")),
    )
    _index("invitations", "sender", "recipient", "expires")
    op.create_table(
        "messages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("chat", sa.Text(), nullable=False),
        _reference("messages", "sender"),
        _reference("messages", "recipient", nullable=True),
        _reference("messages", "group_id", "groups.id", nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_messages")),
        sqlite_autoincrement=True,
    )
    _index("messages", "sender", "recipient", "group_id", "expires")
    op.create_index("ix_messages_in_order", "messages", ["chat", "id"])
    op.create_table(
        "display_names",
        _reference("display_names", "account"),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_display_names")),
    )
    _index("display_names", "folded")
    op.create_index("ix_notices_by_subject", "notices", ["subject", "account"])


def _create_match_tables() -> None:
    op.create_table(
        "queue_versions",
        _reference("queue_versions", "queue", "queues.name"),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("queue", "version", name=op.f("pk_queue_versions")),
    )
    op.create_table(
        "served_versions",
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("game", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("version", "game", "queue", name=op.f("pk_served_versions")),
    )
    op.create_table(
        "tickets",
        _reference("tickets", "account", "accounts.id"),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "server", name=op.f("pk_tickets")),
    )
    op.create_table(
        "expected",
        _reference("expected", "account", "accounts.id"),
        _reference("expected", "match_id", "matches.id"),
        sa.Column("due", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "match_id", name=op.f("pk_expected")),
    )
    op.create_table(
        "last_matches",
        _reference("last_matches", "account", "accounts.id"),
        _reference("last_matches", "match_id", "matches.id"),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("deadline", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_last_matches")),
    )


def _matchmaking() -> None:
    for table, columns in _OPTIONAL_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind(), nullable=True))
    for table, name in _FLAGS:
        flag: sa.Column[bool] = sa.Column(
            name, sa.Boolean(), nullable=False, server_default=sa.false()
        )
        op.add_column(table, flag)
    _create_match_tables()
    for table, name in _INDEXES:
        op.create_index(op.f(f"ix_{table}_{name}"), table, [name])


def _rooms() -> None:
    op.add_column("servers", sa.Column("free_rooms", sa.Integer(), nullable=True))
    server = sa.ForeignKey("servers.id", name=op.f("fk_rooms_server"), ondelete="SET NULL")
    op.create_table(
        "rooms",
        sa.Column("slot", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("revision", sa.BigInteger(), nullable=False, index=True),
        sa.Column("name", sa.Text(), nullable=True, index=True),
        sa.Column("server", sa.Text(), server, nullable=True, index=True),
        sa.Column("report", sa.JSON(), nullable=True),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("reserved", sa.Integer(), nullable=False),
        sa.Column("recount_at", sa.Double(), nullable=True, index=True),
        sa.PrimaryKeyConstraint("slot", name=op.f("pk_rooms")),
    )
    op.create_table(
        "room_seats",
        _reference("room_seats", "account"),
        sa.Column("slot", sa.Integer(), nullable=False, index=True),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_room_seats")),
    )
