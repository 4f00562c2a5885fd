"""Exporting an account, and deleting it."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Text

from tickwire.backend.models import Confirmation
from tickwire.backend.service import (
    boards,
    chat,
    friends,
    groups,
    invitations,
    logins,
    queues,
    tables,
    turn_matches,
    wallets,
)
from tickwire.backend.service.calls import RawJson, RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.people import lock_accounts
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.room_table import room_seats
from tickwire.backend.service.turn_runner import TurnRunner

route = Routes("accounts")

EXPORT_VERSION = 1
_SECRET = {"password", "folded", "digest", "account"}
_ACTIVITY = (
    tables.presence,
    tables.attendance,
    tables.tickets,
    tables.expected,
    tables.last_matches,
    room_seats,
)
"""These say where an account is, or lately was."""


@route("GET /account/export", Who.PLAYER | Who.BANNED)
def export(call: RouteCall) -> RawJson:
    """All that is stored of this account, but for hashes, and what a game's rules hide from it."""
    db, me = call.db, call.me

    def shown(row: Any) -> dict[str, Any]:
        return {name: value for name, value in row._asdict().items() if name not in _SECRET}

    found: dict[str, Any] = {"version": EXPORT_VERSION, "account": shown(me)}
    for table in (tables.sessions, tables.records, tables.ratings, tables.notices):
        found[table.name] = [shown(row) for row in db.find(table, account=me.id)]
    for record in found["records"]:
        record["value"] = json.loads(record["value"])
    found["scores"] = boards.scores_of(db, me.id)
    group, seats = groups.group_of(db, me.id), db.find(tables.turn_seats, account=me.id)
    found["group"] = group and groups.described(db, group).model_dump()
    found["turn_matches"] = [_turn_match(call, seat.match_id) for seat in seats]
    place = db.get(tables.places, account=me.id)
    entry = db.get(tables.entries, id=place.entry) if place and place.entry else None
    found["search"] = entry and shown(entry)
    kept = ("id", "queue", "teams", "rated", "created")
    found["matches"] = [{name: getattr(row, name) for name in kept} for row in _matches(db, me.id)]
    found["activity"] = {
        table.name: [shown(row) for row in db.find(table, account=me.id)] for table in _ACTIVITY
    }
    for part in (friends, invitations, chat):
        found |= part.exported(db, me.id)
    return RawJson(json.dumps(found | wallets.exported(db, me.id)))


def _turn_match(call: RouteCall, id: str) -> dict[str, Any]:
    runner = TurnRunner(call.db, call.service, id, locks=False)
    try:
        return runner.shown(call.me.id).model_dump()
    except Problem:  # the rules no longer understand it
        return runner.shown(call.me.id, with_view=False).model_dump()


def _matches(db: Transaction, account: str) -> Sequence[Row]:
    matches = tables.matches
    return db.all(matches.select().where(matches.c.teams.cast(Text).contains(account)))


@route("POST /account/delete", Who.PLAYER | Who.BANNED)
def delete_account(call: RouteCall, confirmation: Confirmation | None = None) -> None:
    """For good. An account that has a password must give it. It resigns its turn-based matches."""
    call.also_lock = turn_matches.opponents
    account, _ = call.service.database.read(call.identify)
    if account and account.name:
        logins.check_password(call, account.name, confirmation.password if confirmation else "")
    db, id = call.db, call.me.id
    queues.withdraw_from_all(db, id)
    boards.erase(db, id)
    lock_accounts(db, [id])  # No invitation can now arrive after its matches are resigned.
    turn_matches.forget(db, call.service, id)
    friends.forget(db, id)
    for match in _matches(db, id):
        teams = [[db.new_id() if each == id else each for each in team] for team in match.teams]
        db.change(tables.matches, {"id": match.id}, teams=teams)
    wallets.forget(db, id)
    db.delete(tables.accounts, id=id)
