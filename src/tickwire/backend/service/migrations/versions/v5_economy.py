"""Wallets, their ledger, and the writes that have been done."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def _account_key(table: str) -> sa.Column[str]:
    name = op.f(f"fk_{table}_account")
    account = sa.ForeignKey("accounts.id", name=name, ondelete="CASCADE")
    return sa.Column("account", sa.Text(), account, nullable=False)


def upgrade() -> None:
    op.create_table(
        "wallets",
        _account_key("wallets"),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("balance", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("account", "currency", name=op.f("pk_wallets")),
    )
    op.create_table(
        "ledger",
        _account_key("ledger"),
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
        _account_key("ledger_mentions"),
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
