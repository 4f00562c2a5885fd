"""Worlds that are split into zones."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def _create(name: str, keys: dict[str, Any], *columns: sa.Column[Any]) -> None:
    first = [
        sa.Column(key, kind, autoincrement=False, nullable=False) for key, kind in keys.items()
    ]
    op.create_table(name, *first, *columns, sa.PrimaryKeyConstraint(*keys, name=op.f(f"pk_{name}")))


def upgrade() -> None:
    _create(
        "worlds",
        {"name": sa.Text()},
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Double(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("last_player", sa.BigInteger(), nullable=False),
    )
    _create(
        "world_nodes",
        {"world": sa.Text(), "id": sa.Text()},
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("draining", sa.Boolean(), nullable=False),
    )
    _create(
        "zones",
        {"world": sa.Text(), "id": sa.BigInteger()},
        sa.Column("area", sa.JSON(), nullable=False),
        sa.Column("root", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("fence", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("synced", sa.BigInteger(), nullable=False),
        sa.Column("players", sa.Integer(), nullable=False),
        sa.Column("cut", sa.JSON(), nullable=True),
        sa.Column("state", sa.Text(), nullable=True),
    )
    _create(
        "things",
        {"world": sa.Text(), "id": sa.BigInteger()},
        sa.Column("zone", sa.BigInteger(), nullable=False),
        sa.Column("rank", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("saved", sa.Double(), nullable=False),
    )
    op.create_index(op.f("ix_things_zone"), "things", ["zone"], unique=False)
    op.create_index(op.f("ix_things_key"), "things", ["key"], unique=False)
    op.create_table(
        "world_bans",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("world", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_world_bans")),
        sqlite_autoincrement=True,
    )
