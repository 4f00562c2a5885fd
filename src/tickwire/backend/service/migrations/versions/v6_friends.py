"""Friends, blocks, invitations and chat."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def _reference(table: str, column: str, target: str = "accounts.id", nullable: bool = False) -> Any:
    key = sa.ForeignKey(target, name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")
    return sa.Column(column, sa.Text(), key, nullable=nullable)


def _index(table: str, *columns: str) -> None:
    for column in columns:
        op.create_index(op.f(f"ix_{table}_{column}"), table, [column])


def upgrade() -> None:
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
