"""Chat outside a match: between two friends, or within a party or lobby.

A caller names a conversation by the id of the friend or of the group, and can use it only while
they are that account's friend or that group's member.
"""

import re
from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import select

from tickwire.backend.friend_models import MESSAGES_KEPT, Message, NewMessage
from tickwire.backend.models import LARGEST_NUMBER, Id
from tickwire.backend.service import attempts
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.friend_tables import messages
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import people, person
from tickwire.backend.service.problems import invalid, missing
from tickwire.backend.service.relations import (
    BLOCKED,
    FRIEND,
    lock_friend,
    not_blocking,
    others,
    state_of,
)
from tickwire.backend.service.tables import members
from tickwire.backend.service.tokens import DAY

route = Routes("chat")

LIFE = 30 * DAY
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e]")
"""Characters with which a message could drive a terminal, forge a line or reverse what follows."""
_Edge = Annotated[int | None, Query(ge=0, le=LARGEST_NUMBER, description="A message's id.")]


def _conversation(call: RouteCall, chat: str) -> tuple[str, bool]:
    """The stored key of one of the caller's conversations, and whether it is a group's."""
    db, me = call.db, call.me.id
    if db.get(members, account=me, group_id=chat):
        return chat, True
    if state_of(db, me, chat) == FRIEND:
        return " ".join(sorted([me, chat])), False
    raise missing(f"friend, party or lobby {chat} of yours")


def _check_text(text: str) -> None:
    if found := _CONTROL.search(text):
        code = f"U+{ord(found[0]):04X}"
        raise invalid(f"text: a message is one line with no control character, but it has {code}")
    if text.isspace():
        raise invalid("text: a message cannot be blank")


@route("POST /chats/{chat}/messages", Who.PLAYER)
def send_message(call: RouteCall, chat: Id, message: NewMessage) -> Message:
    """`chat` is the id of a friend, or of the party or lobby that you are in."""
    _check_text(message.text)
    db, me = call.db, call.me.id
    key, is_group = _conversation(call, chat)
    attempts.spend(db, attempts.on_messages(me))
    # Messages are committed in the order of their ids, so a reader who pages by id misses none.
    db.lock("chat", key)
    if is_group:
        readers = [row.account for row in db.find(members, group_id=chat) if row.account != me]
        told, to = [(id, chat) for id in not_blocking(db, me, readers)], {"group_id": chat}
    else:
        lock_friend(db, me, chat)
        told, to = [(chat, me)], {"recipient": chat}
    row = {"chat": key, "sender": me, "text": message.text, "at": db.now, **to}
    id = db.value(messages.insert().values(expires=db.now + LIFE, **row).returning(messages.c.id))
    latest_first = select(messages.c.id).filter_by(chat=key).order_by(messages.c.id.desc())
    if too_old := db.values(latest_first.offset(MESSAGES_KEPT)):
        db.delete(messages, messages.c.id.in_(too_old))
    notify(db, "message", told, replacing=True)
    return Message(id=id, sender=person(call.me), text=message.text, at=db.now)


@route("GET /chats/{chat}/messages", Who.PLAYER)
def read_messages(
    call: RouteCall,
    chat: Id,
    count: Annotated[int, Query(ge=1, le=MESSAGES_KEPT)] = MESSAGES_KEPT,
    after: _Edge = None,
    before: _Edge = None,
) -> list[Message]:
    """The first `count` messages after `after`, or without it the last. The oldest comes first."""
    db, (key, _) = call.db, _conversation(call, chat)
    query = messages.select().filter_by(chat=key).where(messages.c.expires > db.now)
    query = query.where(messages.c.sender.not_in(others(call.me.id, BLOCKED)))
    if before is not None:
        query = query.where(messages.c.id < before)
    if after is None:
        rows = db.all(query.order_by(messages.c.id.desc()).limit(count))[::-1]
    else:
        rows = db.all(query.where(messages.c.id > after).order_by(messages.c.id).limit(count))
    senders = people(db, [row.sender for row in rows])
    return [
        Message(id=row.id, sender=senders[row.sender], text=row.text, at=row.at) for row in rows
    ]


def exported(db: Transaction, account: str) -> dict[str, Any]:
    """The messages that an account has sent, and those that were sent to it alone."""
    group = messages.c.group_id.label("group")
    query = select(*messages.c["id", "sender", "recipient"], group, *messages.c["text", "at"])
    own = (messages.c.sender == account) | (messages.c.recipient == account)
    return {"messages": [row._asdict() for row in db.all(query.where(own).order_by(messages.c.id))]}
