"""Exporting an account, and deleting it."""

import json
from typing import Any

from tickwire.backend.models.accounts import Confirmation
from tickwire.backend.service import boards, groups, logins, queues, tables, turns
from tickwire.backend.service.calls import Call, RawJson, Routes, Who
from tickwire.backend.service.referee import Referee

route = Routes("accounts")

EXPORT_VERSION = 1
_SECRET = {"password", "folded", "digest", "account"}


@route("GET /account/export", Who.PLAYER | Who.BANNED)
def export(call: Call) -> RawJson:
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
    found["turn_matches"] = [
        Referee(db, call.service, seat.match_id, locks=False).shown(me.id).model_dump()
        for seat in seats
    ]
    return RawJson(json.dumps(found))


@route("POST /account/delete", Who.PLAYER | Who.BANNED)
def delete_account(call: Call, confirmation: Confirmation | None = None) -> None:
    """For good. An account that has a password must give it. It resigns its turn-based matches."""
    account, _ = call.service.database.read(call.identify)
    if account and account.name:
        logins.check_password(call, account.name, confirmation.password if confirmation else "")
    db, id = call.db, call.me.id
    queues.withdraw_from_all(db, id)
    boards.erase(db, id)
    turns.resign_all(db, call.service, id)
    db.delete(tables.accounts, id=id)
