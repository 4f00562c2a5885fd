"""The rooms of listed servers."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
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
    account = sa.ForeignKey("accounts.id", name=op.f("fk_room_seats_account"), ondelete="CASCADE")
    op.create_table(
        "room_seats",
        sa.Column("account", sa.Text(), account, nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False, index=True),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_room_seats")),
    )
