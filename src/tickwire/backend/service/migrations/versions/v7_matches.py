"""Versions, confirmation, backfill and rematches."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"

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


def _reference(table: str, column: str, target: str) -> sa.Column[str]:
    key = sa.ForeignKey(target, name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")
    return sa.Column(column, sa.Text(), key, nullable=False)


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


def upgrade() -> None:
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
