"""Parties and lobbies. A party looks for a match together; a lobby is a match's players already.

An account is in one group at most. Whoever has been in it the longest leads it.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body
from sqlalchemy import exists, func, select

from tickwire.backend import match_models as models
from tickwire.backend.models import Id, Label
from tickwire.backend.service import liveness
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.places import MATCHMAKING, stop_waiting
from tickwire.backend.service.problems import Problem, forbidden, missing, or_404
from tickwire.backend.service.tables import accounts, groups, members
from tickwire.transport.traversal.join_codes import fold, spell

route = Routes("parties and lobbies")

LIFE = {"party": 24 * 3600, "lobby": 3600}
"""The seconds for which a group lasts after its last change."""
_LISTED = _REMOVED = 200
_CODE_LENGTH = 10


def group_of(db: Transaction, account: str) -> Row | None:
    return db.first(groups.select().join(members).where(members.c.account == account))


def members_of(db: Transaction, group: Row) -> Sequence[Row]:
    person = accounts.c["id", "name", "display_name"]
    query = select(*person, members.c.ready, members.c.number).join(members)
    return db.all(query.where(members.c.group_id == group.id).order_by(members.c.number))


def described(db: Transaction, group: Row) -> models.PlayerGroup:
    found = [models.GroupMember(**row._asdict()) for row in members_of(db, group)]
    return models.PlayerGroup(**group._asdict(), members=found, taken=len(found))


def agree_on_version(db: Transaction, group: Row, account: str, version: str | None) -> str | None:
    """The version of a group with this member. Raises "update" if the others have another."""
    others = select(members.c.version).filter_by(group_id=group.id)
    others = others.where(members.c.account != account, members.c.version.is_not(None))
    theirs: str | None = db.value(others.limit(1))
    if version and theirs and version != theirs:
        words = f"that {group.kind} has players of another version of the game"
        raise Problem(426, "update", f"{words}. Whoever has the older one must update")
    if version:
        db.change(members, {"account": account, "group_id": group.id}, version=version)
    return version or theirs


def leave(db: Transaction, account: str) -> None:
    db.lock(MATCHMAKING)
    stop_waiting(db, account)
    if group := group_of(db, account):
        _changed(db, group)
        db.delete(members, account=account)
        if not members_of(db, group):
            db.delete(groups, id=group.id)


def _changed(db: Transaction, group: Row, **values: Any) -> None:
    db.change(groups, {"id": group.id}, expires=db.now + LIFE[group.kind], **values)
    notify(db, "group", [(member.id, group.id) for member in members_of(db, group)])


def _new_code(db: Transaction) -> str:
    return spell(db.random.randbytes(_CODE_LENGTH))


def _create(call: RouteCall, kind: str, wanted: models.NewLobby) -> models.PlayerGroup:
    db, id = call.db, call.db.new_id()
    leave(db, call.me.id)
    row = {"id": id, "kind": kind, "code": _new_code(db), "expires": db.now + LIFE[kind]}
    db.insert(groups, removed=[], **row, **wanted.model_dump(exclude={"version"}))
    _add_member(db, id, call.me.id, 0, wanted.version)
    return described(db, _joined(call))


def _add_member(db: Transaction, id: str, account: str, number: int, version: str | None) -> None:
    db.insert(members, account=account, group_id=id, number=number, ready=False, version=version)
    liveness.note_call(db, account)


def _joined(call: RouteCall) -> Row:
    return or_404(group_of(call.db, call.me.id), "party or lobby that you are in")


def _mine(call: RouteCall, *, leading: bool = False) -> Row:
    call.db.lock(MATCHMAKING)
    group = _joined(call)
    if leading and members_of(call.db, group)[0].id != call.me.id:
        raise forbidden("only the leader can do that")
    liveness.note_call(call.db, call.me.id)
    return group


@route("POST /parties", Who.PLAYER)
def new_party(call: RouteCall, party: models.NewParty) -> models.PlayerGroup:
    """This, like joining, leaves any other group."""
    wanted = models.NewLobby(game="party", listed=False, **party.model_dump())
    return _create(call, "party", wanted)


@route("POST /lobbies", Who.PLAYER)
def new_lobby(call: RouteCall, lobby: models.NewLobby) -> models.PlayerGroup:
    return _create(call, "lobby", lobby)


@route("GET /lobbies", Who.PLAYER)
def list_lobbies(
    call: RouteCall, game: Label, version: models.Version | None = None
) -> list[models.Lobby]:
    """The listed ones that have room and no player of another version, the liveliest first."""
    taken = select(func.count()).where(members.c.group_id == groups.c.id).scalar_subquery()
    query = select(groups).filter_by(game=game, listed=True).where(taken < groups.c.seats)
    if version:
        differs = exists().where(members.c.group_id == groups.c.id, members.c.version != version)
        query = query.where(~differs)
    query = query.add_columns(taken.label("taken")).order_by(groups.c.expires.desc())
    return [models.Lobby(**row._asdict()) for row in call.db.all(query.limit(_LISTED))]


@route("POST /group/join", Who.PLAYER)
def join_group(call: RouteCall, given: models.Code) -> models.PlayerGroup:
    db, code = call.db, fold(given.code)
    db.lock(MATCHMAKING)
    group = or_404(db.get(groups, code=code), "party or lobby with that code")
    if call.me.id in group.removed:
        raise forbidden(f"you have been removed from that {group.kind}")
    agree_on_version(db, group, call.me.id, given.version)
    present = members_of(db, group)
    if all(member.id != call.me.id for member in present):
        if len(present) >= group.seats:
            raise Problem(409, "full", f"that {group.kind} is full ({group.seats} players)")
        leave(db, call.me.id)
        stop_waiting(db, present[0].id)
        _add_member(db, group.id, call.me.id, present[-1].number + 1, given.version)
        _changed(db, group)
    return described(db, _joined(call))


@route("GET /group", Who.PLAYER)
def my_group(call: RouteCall) -> models.PlayerGroup:
    liveness.note_read(call)
    return described(call.db, _joined(call))


@route("PUT /group/ready", Who.PLAYER)
def set_ready(call: RouteCall, readiness: models.Readiness) -> models.PlayerGroup:
    group = _mine(call)
    if not readiness.ready:
        stop_waiting(call.db, call.me.id)
    call.db.change(members, {"account": call.me.id}, ready=readiness.ready)
    _changed(call.db, group)
    return described(call.db, _joined(call))


@route("PUT /group/details", Who.PLAYER)
def set_details(call: RouteCall, details: Annotated[models.Details, Body()]) -> models.PlayerGroup:
    _changed(call.db, _mine(call, leading=True), details=details)
    return described(call.db, _joined(call))


@route("DELETE /group", Who.PLAYER)
def leave_group(call: RouteCall) -> None:
    leave(call.db, call.me.id)


@route("DELETE /group/members/{account}", Who.PLAYER)
def remove_member(call: RouteCall, account: Id) -> None:
    """They cannot come back, and the group gets a new code."""
    group = _mine(call, leading=True)
    if not call.db.get(members, account=account, group_id=group.id):
        raise missing(f"member {account}")
    removed = [*group.removed[-_REMOVED:], account]
    call.db.change(groups, {"id": group.id}, code=_new_code(call.db), removed=removed)
    leave(call.db, account)
