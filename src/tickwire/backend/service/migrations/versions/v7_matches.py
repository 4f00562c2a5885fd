"""Versions, confirmation, backfill and rematches."""

revision = "7"
down_revision = "6"


def upgrade() -> None:
    pass
