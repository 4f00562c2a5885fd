"""Asking the matchmaker for a match, and taking one's seat."""

from statistics import fmean
from typing import Annotated, Any

from fastapi import Query

from tickwire.backend.match_models import Match, Queue, QueueStatus, Search, Version
from tickwire.backend.models import Id
from tickwire.backend.service import (
    groups,
    lineups,
    liveness,
    places,
    proposals,
    rematch_answers,
    searches,
    tables,
    versions,
)
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import latest
from tickwire.backend.service.people import people
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.problems import Problem, forbidden, or_404
from tickwire.backend.service.results import ratings_of
from tickwire.backend.service.server_list import issue_ticket
from tickwire.backend.service.tables import entries, matches, servers

route = Routes("matchmaking")

PARTY_EDGE = 0.5
"""Added to a party's rating for each further member, since friends play better together."""
REJOIN_WITHIN = 30
"""One who has left the server and asks for their match again keeps their seat for so long."""


def withdraw_from_all(db: Transaction, account: str) -> None:
    groups.leave(db, account)
    places.leave_match(db, account)


@route("PUT /queues", Who.SERVER)
def declare_queue(
    call: RouteCall,
    queue: Queue,
    version: Annotated[Version | None, Query(description="By default, for all.")] = None,
) -> None:
    versions.declare_rules(call.db, queue, version)


@route("PUT /matchmaking", Who.PLAYER)
def search(call: RouteCall, wanted: Search) -> QueueStatus:
    """Join a queue, with your party or your lobby if you lead one. Ask again within 30 s to stay.

    One who has a match already is given that. If you give a `client`, ask again on the notice
    "confirm" too.
    """
    db, me = call.db, call.me.id
    db.lock(MATCHMAKING)
    if wanted.client:
        liveness.renew(db, me, wanted.client, liveness.BUSY_LIFE)
    else:
        liveness.note_call(db, me)
    group = groups.group_of(db, me)
    version = groups.agree_on_version(db, group, me, wanted.version) if group else wanted.version
    rules = versions.rules_of(db, wanted.queue, version)
    if not _keeps_seat(db, me, wanted):
        versions.require_served(db, version, queue=wanted.queue)
        accounts, private = _party_of(db, me, rules)
        _enter(db, wanted, accounts, version=version, private=private)
    return status(call)


def _keeps_seat(db: Transaction, me: str, wanted: Search) -> bool:
    """Whether the caller has a seat that it can take. One of another version is given up."""
    seat = db.get(tables.places, account=me)
    if not (seat and (match := db.get(matches, id=seat.match_id) if seat.match_id else None)):
        return False
    if wanted.version and match.version and wanted.version != match.version:
        places.stop_waiting(db, me)
        places.leave_match(db, me)
        return False
    if seat.free_from is not None:
        db.change(tables.places, {"account": me}, free_from=db.now + REJOIN_WITHIN)
    proposals.confirm(db, me, wanted.client or seat.confirmer)
    return True


def _enter(db: Transaction, wanted: Search, accounts: list[str], **entry: Any) -> None:
    """Renew the leader's entry, or make one. A place that was kept in this queue is not lost."""
    entry |= {"queue": wanted.queue, "client": wanted.client}
    entry["pings"] = wanted.pings | ({wanted.region: 0.0} if wanted.region else {})
    theirs = entries.select().join(tables.places).where(tables.places.c.account.in_(accounts))
    earlier = {old.id: old for old in db.all(theirs.order_by(entries.c.id))}.values()
    kept = [old for old in earlier if old.queue == wanted.queue and not old.rematch_of]
    if kept and kept[0].accounts == accounts:
        renewed = {"paused": False, "expires": db.now + searches.ENTRY_LIFE}
        db.change(entries, {"id": kept[0].id}, **entry, **renewed)
        return
    rematch_answers.refuse(db, accounts, "left")
    db.delete(entries, entries.c.id.in_([old.id for old in kept]))
    for account in accounts if earlier else ():
        places.stop_waiting(db, account)
    skill = fmean(each.mu for each in ratings_of(db, wanted.queue, accounts).values())
    skill += PARTY_EDGE * (len(accounts) - 1)
    since = min((old.since for old in kept), default=db.now)
    searches.enter(db, accounts, skill=skill, since=since, **entry)


def _party_of(db: Transaction, me: str, queue: Queue) -> tuple[list[str], bool]:
    """Who comes too, and whether they want a match to themselves."""
    if (group := groups.group_of(db, me)) is None:
        return [me], False
    members, is_lobby = groups.members_of(db, group), group.kind == "lobby"
    if members[0].id != me:
        raise forbidden(f"only the leader of your {group.kind} can ask for a match")
    if len(members) > (most := queue.size * (queue.teams if is_lobby else 1)):
        raise Problem(409, "too_many", f"{queue.name} takes a {group.kind} of up to {most}")
    if is_lobby and len(members) < (least := queue.least or queue.teams):
        raise Problem(409, "not_ready", f"{queue.name} needs a lobby of at least {least}")
    for member in members[1:]:
        elsewhere = db.get(tables.places, account=member.id, entry=None)
        if elsewhere or (is_lobby and not member.ready):
            why = "is still in a match" if elsewhere else "is not ready"
            raise Problem(409, "not_ready", f"{member.name or 'a guest'} {why}")
    return [member.id for member in members], is_lobby


@route("GET /matchmaking", Who.PLAYER)
def place(call: RouteCall) -> QueueStatus:
    """While you have a match, each answer has a new ticket for it."""
    liveness.note_read(call)
    return status(call)


def status(call: RouteCall) -> QueueStatus:
    """A player whose seat has yet to be confirmed by everyone is still waiting."""
    db, me = call.db, call.me.id
    found, notices = db.get(tables.places, account=me), latest(db, [me])[me]
    if found and (found.entry or found.proposal):
        return QueueStatus(state="waiting", notices=notices)
    match = found and db.get(matches, id=found.match_id)
    if match and (server := db.get(servers, id=match.server)):
        return QueueStatus(state="matched", match=_shown(call, match, server), notices=notices)
    return QueueStatus(state="idle", notices=notices)


def _shown(call: RouteCall, match: Row, server: Row) -> Match:
    lineup = lineups.lineup(match)
    known = people(call.db, [id for team in lineup for id in team])
    teams = [[known[id] for id in team if id in known] for team in lineup]
    ticket = issue_ticket(call, server, match).model_dump()
    return Match(id=match.id, queue=match.queue, teams=teams, details=match.details or {}, **ticket)


@route("DELETE /matchmaking", Who.PLAYER)
def cancel(call: RouteCall) -> QueueStatus:
    """Leave the queue, with your group. If the match has been made already, you keep it."""
    db, me = call.db, call.me.id
    db.lock(MATCHMAKING)
    if db.get(tables.last_matches, account=me, answer=rematch_answers.ASKED):
        places.refuse_rematch(db, me, "declined")
    places.stop_waiting(db, me)
    return status(call)


@route("DELETE /matchmaking/match", Who.PLAYER)
def leave_match(call: RouteCall) -> None:
    """Give up your seat, so that you can look for another. Its result still counts."""
    call.db.lock(MATCHMAKING)
    places.leave_match(call.db, call.me.id)


@route("GET /matches/{match}/details", Who.SERVER)
def match_details(call: RouteCall, match: Id) -> dict[str, str]:
    """The details of the lobby that started a match of yours. Any other match has none."""
    assert call.server
    found = call.db.get(matches, id=match, credential=call.server.name)
    return or_404(found, f"match {match} of yours").details or {}
