"""The tables of friends, invitations, chat and display names. A change needs a migration."""

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Double, Integer, Text

from tickwire.backend.service.schema import account_key, define, foreign_key, indexed, key
from tickwire.backend.service.tables import notices

relations = define(
    "relations",
    account=account_key(),
    other=foreign_key("accounts.id", primary_key=True, index=True),
    state=Text,
    since=Double,
)
"""Each account's friend list. `relations.py` says how the rows of two accounts fit together."""
announced = define("announced", account=account_key(), place=Text)
"""The accounts that were online, and where, when their friends were last sent a notice of it."""
invitations = define(
    "invitations",
    id=key(),
    sender=foreign_key("accounts.id", index=True),
    recipient=foreign_key("accounts.id", index=True),
    kind=Text,
    target=Text,  # the id of a group, or of a room's server
    room=Text,
    expires=indexed(Double),
)
messages = define(
    "messages",
    id=Column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    chat=Text,  # the id of a group, or the ids of two friends in order
    sender=foreign_key("accounts.id", index=True),
    recipient=foreign_key("accounts.id", nullable=True, index=True),
    group_id=foreign_key("groups.id", nullable=True, index=True),
    text=Text,
    at=Double,
    expires=indexed(Double),
)
messages.dialect_options["sqlite"]["autoincrement"] = True  # An id is never used again.
sql.Index("ix_messages_in_order", *messages.c["chat", "id"])
display_names = define("display_names", account=account_key(), folded=indexed(Text))
"""The folded form of each `accounts.display_name`, to compare with login names."""
# This finds the notices that name an account, and the one that a new notice replaces.
sql.Index("ix_notices_by_subject", *notices.c["subject", "account"])
