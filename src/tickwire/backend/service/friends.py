"""Friends, requests and blocks.

Nothing that a blocked player is sent, refused or charged against a limit depends on the block.
"""

from typing import Any

from sqlalchemy import select

from tickwire.backend.friend_models import Friend, Status
from tickwire.backend.models import Id
from tickwire.backend.service import attempts, invitations, notices
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.friend_status import statuses
from tickwire.backend.service.friend_tables import relations
from tickwire.backend.service.people import existing, lock_accounts, person
from tickwire.backend.service.problems import Problem, invalid, missing
from tickwire.backend.service.relations import (
    BLOCKED,
    FRIEND,
    RECEIVED,
    SENT,
    STATES,
    check_reachable,
    others,
    state_of,
)
from tickwire.backend.service.tables import accounts

route = Routes("friends")

MAX_FRIENDS = 500
"""Sent requests count, so that there is room for whoever accepts. Received ones do not."""
MAX_SENT = 100
MAX_RECEIVED = 100
"""A further request takes the place of the oldest, so that strangers cannot keep others out."""
MAX_BLOCKED = 1000


def _entries(db: Transaction, account: str, *where: Any) -> list[Friend]:
    query = select(accounts, relations.c.state, relations.c.since)
    query = query.join(relations, relations.c.other == accounts.c.id)
    rows = db.all(query.where(relations.c.account == account, *where))
    known = statuses(db, [row.id for row in rows if row.state == FRIEND])
    return [
        Friend(
            **dict(person(row)),
            **dict(known.get(row.id, Status())),
            state=row.state,
            since=row.since,
        )
        for row in sorted(rows, key=lambda row: (STATES.index(row.state), row.since, row.id))
    ]


def _lock_pair(call: RouteCall, other: str) -> tuple[Row, str | None, str | None]:
    """Lock the caller and `other`. Gives that account, its state in our list, and ours in its."""
    db, me = call.db, call.me.id
    if other == me:
        raise invalid("that is your own account")
    lock_accounts(db, [me, other])
    return existing(db, other), state_of(db, me, other), state_of(db, other, me)


def _set(db: Transaction, account: str, other: str, state: str) -> None:
    db.put(relations, account=account, other=other, state=state, since=db.now)


def _tell(db: Transaction, account: str, about: str) -> None:
    notices.notify(db, "friend", [(account, about)], replacing=True)


def _tell_of_requests(db: Transaction, account: str) -> None:
    """All requests share one notice, so that strangers cannot push out an account's others."""
    notices.notify(db, "requests", [(account, "")], replacing=True)


def _check_quota(db: Transaction, account: str, states: list[str], most: int, what: str) -> None:
    if db.count(relations, relations.c.account == account, relations.c.state.in_(states)) >= most:
        raise Problem(409, "quota", f"an account can have {most} {what}")


def _deliver_request(db: Transaction, sender: str, recipient: str) -> None:
    latest_first = others(recipient, RECEIVED).order_by(relations.c.since.desc(), relations.c.other)
    oldest = db.values(latest_first.offset(MAX_RECEIVED - 1))
    db.delete(relations, relations.c.other.in_(oldest), account=recipient)
    _set(db, recipient, sender, RECEIVED)
    _tell_of_requests(db, recipient)


def _leave_list(db: Transaction, account: str, other: str, state: str | None) -> None:
    """Take `account` out of the list of `other`, where it has this state, and tell `other`."""
    db.delete(relations, account=other, other=account)
    invitations.cancel_between(db, account, other)
    if state == RECEIVED:
        _tell_of_requests(db, other)
    else:
        _tell(db, other, account)


@route("GET /friends", Who.PLAYER)
def list_friends(call: RouteCall) -> list[Friend]:
    """Your friends, then the requests that you have received and sent, then your blocks."""
    return _entries(call.db, call.me.id)


@route("PUT /friends/{person}", Who.PLAYER)
def add_friend(call: RouteCall, person: Id) -> Friend:
    """Send a request to this account, or accept its request."""
    db, me = call.db, call.me.id
    other, ours, theirs = _lock_pair(call, person)
    if ours == BLOCKED:
        raise Problem(409, "blocked", "you have blocked that player; unblock them first")
    check_reachable(db, other)
    if ours in (None, RECEIVED):
        _check_quota(db, me, [FRIEND, SENT], MAX_FRIENDS, "friends and sent requests")
    if theirs == SENT:
        _set(db, me, person, FRIEND)
        _set(db, person, me, FRIEND)
        _tell(db, person, me)
    elif ours != FRIEND:
        attempts.spend(db, attempts.on_friend_requests(me, person))
        if ours is None:
            _check_quota(db, me, [SENT], MAX_SENT, "unanswered requests; withdraw one")
            _set(db, me, person, SENT)
        if theirs is None:
            _deliver_request(db, me, person)
    return _entries(db, me, relations.c.other == person)[0]


@route("DELETE /friends/{person}", Who.PLAYER)
def remove_friend(call: RouteCall, person: Id) -> None:
    """End a friendship, decline this account's request, or withdraw yours."""
    db, me = call.db, call.me.id
    _, ours, theirs = _lock_pair(call, person)
    if ours in (None, BLOCKED):
        raise missing(f"friend or request {person} of yours")
    db.delete(relations, account=me, other=person)
    if theirs in (FRIEND, RECEIVED, SENT):
        _leave_list(db, me, person, theirs)


@route("PUT /blocks/{person}", Who.PLAYER)
def block(call: RouteCall, person: Id) -> None:
    """To them, a friendship is ended as by removing it, and their request stays unanswered."""
    db, me = call.db, call.me.id
    _, ours, theirs = _lock_pair(call, person)
    if ours != BLOCKED:
        _check_quota(db, me, [BLOCKED], MAX_BLOCKED, "blocks")
        _set(db, me, person, BLOCKED)
    if theirs in (FRIEND, RECEIVED):
        _leave_list(db, me, person, theirs)


@route("DELETE /blocks/{person}", Who.PLAYER)
def unblock(call: RouteCall, person: Id) -> None:
    """This restores no friendship, and delivers no request that the block kept out."""
    if _lock_pair(call, person)[1] != BLOCKED:
        raise missing(f"block of {person} by you")
    call.db.delete(relations, account=call.me.id, other=person)


def exported(db: Transaction, account: str) -> dict[str, Any]:
    """An account's list and its own status. Where its friends are is not its data."""
    entries = [each.model_dump(exclude=set(Status.model_fields)) for each in _entries(db, account)]
    return {"friends": entries, "status": statuses(db, [account])[account].model_dump()}


def forget(db: Transaction, account: str) -> None:
    """Before an account is deleted, remove the notices that name it and tell those who list it."""
    listing = db.values(select(relations.c.account).filter_by(other=account))
    notices.erase_subject(db, account, "friend", listing)
