"""Friends, blocks, invitations and chat."""

revision = "6"
down_revision = "5"


def upgrade() -> None:
    pass
