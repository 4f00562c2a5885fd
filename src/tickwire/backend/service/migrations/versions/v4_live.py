"""Who is online and where, display names, and ratings for turn-based games."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def _account_key(table: str) -> sa.Column[str]:
    name = op.f(f"fk_{table}_account")
    account = sa.ForeignKey("accounts.id", name=name, ondelete="CASCADE")
    return sa.Column("account", sa.Text(), account, nullable=False)


def upgrade() -> None:
    op.add_column("accounts", sa.Column("banned_at", sa.Double(), nullable=True))
    op.add_column("accounts", sa.Column("display_name", sa.Text(), nullable=True))
    op.create_index(op.f("ix_accounts_banned_at"), "accounts", ["banned_at"])
    with op.batch_alter_table("ratings") as ratings:
        ratings.drop_constraint(op.f("fk_ratings_queue"), type_="foreignkey")
    server = sa.ForeignKey("servers.id", name=op.f("fk_attendance_server"), ondelete="CASCADE")
    op.create_table(
        "attendance",
        _account_key("attendance"),
        sa.Column("server", sa.Text(), server, nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("match_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("account", "server", name=op.f("pk_attendance")),
    )
    op.create_index(op.f("ix_attendance_server"), "attendance", ["server"])
    op.create_table(
        "presence",
        _account_key("presence"),
        sa.Column("client", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "client", name=op.f("pk_presence")),
    )
    op.create_index(op.f("ix_presence_expires"), "presence", ["expires"])
