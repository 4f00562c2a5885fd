"""Invitations from a friend to a party, a lobby or a room.

An invitation holds only while its sender is still there, so that nobody can let others into a
place that they have left or been removed from. It never shows a code or a hidden room's name.
"""

from collections.abc import Sequence
from typing import Any

from tickwire.backend.friend_models import Invitation, NewInvitation
from tickwire.backend.match_models import Admission, Code, PlayerGroup, Version
from tickwire.backend.models import Id
from tickwire.backend.service import attempts, groups, rooms, versions
from tickwire.backend.service.attendance import locate
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.friend_status import group_summaries, server_summary
from tickwire.backend.service.friend_tables import invitations
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import lock_accounts, people
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.problems import Problem, forbidden, missing, or_404
from tickwire.backend.service.relations import lock_friend
from tickwire.backend.service.tables import servers

route = Routes("invitations")

LIFE = 600
_ROOM = "room"
_LATEST_FIRST = invitations.c.expires.desc(), invitations.c.id


def cancel_between(db: Transaction, one: str, other: str) -> None:
    db.delete(invitations, sender=one, recipient=other)
    db.delete(invitations, sender=other, recipient=one)


def _is_match(seat: Row) -> bool:
    """A server that has a queue admits only those whom the queue sends."""
    return seat.match_id is not None or seat.queue is not None


def _valid(db: Transaction, rows: Sequence[Row]) -> list[Invitation]:
    """Those of these invitations that can still be accepted."""
    senders = people(db, [row.sender for row in rows], unbanned=True)
    seats, joined, found = locate(db, senders), group_summaries(db, senders), []
    for row in rows:
        seat, group = seats.get(row.sender), joined.get(row.sender)
        place: dict[str, Any] = {}
        if row.kind != _ROOM:
            place = {"group": group} if group and group.id == row.target else {}
        elif seat and (seat.server, seat.room) == (row.target, row.room) and not _is_match(seat):
            place = {"playing": server_summary(db, seat)}
        if place and row.expires > db.now:
            shown = row._asdict() | place | {"sender": senders[row.sender]}
            found.append(Invitation.model_validate(shown))
    return found


def _destination(db: Transaction, sender: str, to: str | None) -> dict[str, str]:
    """The `kind`, `target` and `room` of an invitation to where the sender is."""
    if to != _ROOM and (group := groups.group_of(db, sender)):
        return {"kind": group.kind, "target": group.id, "room": ""}
    if to != "group" and (seat := locate(db, [sender]).get(sender)):
        if _is_match(seat):
            raise forbidden("nobody can be invited to a match, whose players the matchmaker picks")
        return {"kind": _ROOM, "target": seat.server, "room": seat.room}
    wanted = {"group": "party or lobby", _ROOM: "room", None: "party, lobby or room"}[to]
    raise missing(f"{wanted} that you are in")


def _gone(id: str) -> Problem:
    return missing(f"invitation {id} for you; it may have expired, or its sender may have left")


def _received(call: RouteCall, id: str) -> Row:
    if (row := call.db.get(invitations, id=id, recipient=call.me.id)) is None:
        raise _gone(id)
    return row


@route("POST /invitations", Who.PLAYER)
def invite(call: RouteCall, wanted: NewInvitation) -> Invitation:
    """It replaces your earlier invitation of this friend to a group, or to a room."""
    db, me, id = call.db, call.me.id, call.db.new_id()
    lock_friend(db, me, wanted.account)
    destination = _destination(db, me, wanted.to)
    attempts.spend(db, attempts.on_invitations(me, [wanted.account]))
    pair, to_room = {"sender": me, "recipient": wanted.account}, invitations.c.kind == _ROOM
    db.delete(invitations, to_room if destination["kind"] == _ROOM else ~to_room, **pair)
    db.insert(invitations, id=id, expires=db.now + LIFE, **pair, **destination)
    notify(db, "invitation", [(wanted.account, id)])
    made = _valid(db, db.find(invitations, id=id))
    return or_404(made[0] if made else None, f"{destination['kind']} that you are in")


@route("GET /invitations", Who.PLAYER)
def list_invitations(call: RouteCall) -> list[Invitation]:
    """The invitations that you can accept, the latest first."""
    return _valid(call.db, call.db.find(invitations, *_LATEST_FIRST, recipient=call.me.id))


@route("POST /invitations/{invitation}/accept", Who.PLAYER)
def accept_invitation(
    call: RouteCall, invitation: Id, version: Version | None = None
) -> PlayerGroup | Admission:
    """Join the group, or get a ticket for the room. If that fails, the invitation remains."""
    db, row = call.db, _received(call, invitation)
    if row.kind != _ROOM:
        db.lock(MATCHMAKING)
    if not _valid(db, [row]):
        raise _gone(invitation)
    joined: PlayerGroup | Admission
    if row.kind == _ROOM:
        server = or_404(db.get(servers, id=row.target), f"server {row.target} on the list")
        versions.require_same(server, version)
        joined = rooms.invited_ticket(call, server, row.room)
    else:
        group = or_404(groups.group_of(db, row.sender), f"{row.kind} to join")
        joined = groups.join_group(call, Code(code=group.code, version=version))
    if not db.delete(invitations, id=invitation):  # The friendship has ended meanwhile.
        raise _gone(invitation)
    return joined


@route("DELETE /invitations/{invitation}", Who.PLAYER)
def decline_invitation(call: RouteCall, invitation: Id) -> None:
    db, sender = call.db, _received(call, invitation).sender
    lock_accounts(db, [call.me.id, sender])
    if db.delete(invitations, id=invitation):
        notify(db, "declined", [(sender, call.me.id)], replacing=True)


def exported(db: Transaction, account: str) -> dict[str, Any]:
    """The invitations that an account has sent and received. A room's name may be a secret."""
    query = invitations.select().with_only_columns(
        *invitations.c["id", "kind", "sender", "recipient", "expires"]
    )
    own = (invitations.c.sender == account) | (invitations.c.recipient == account)
    rows = db.all(query.where(own).order_by(*_LATEST_FIRST))
    return {"invitations": [row._asdict() for row in rows]}
