"""Wallets, their ledger, and the writes that have been done."""

revision = "5"
down_revision = "4"


def upgrade() -> None:
    pass
