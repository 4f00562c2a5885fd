"""Asking the matchmaker for a match, and taking one's seat."""

from statistics import fmean

from tickwire.backend.match_models import Match, Queue, QueueStatus, Search
from tickwire.backend.service import groups, places, tables
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import latest
from tickwire.backend.service.people import people
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.problems import Problem, forbidden, missing
from tickwire.backend.service.results import ratings_of
from tickwire.backend.service.server_list import issue_ticket
from tickwire.backend.service.tables import entries, matches, queues, servers

route = Routes("matchmaking")

ENTRY_LIFE = 30
"""A searcher who has not asked again for this many seconds is taken out of the queue."""
PARTY_EDGE = 0.5
"""Added to a party's rating for each further member, since friends play better together."""


def withdraw_from_all(db: Transaction, account: str) -> None:
    groups.leave(db, account)
    places.leave_match(db, account)


@route("PUT /queues", Who.SERVER)
def declare_queue(call: RouteCall, queue: Queue) -> None:
    call.db.put(queues, name=queue.name, rules=queue.model_dump())


@route("PUT /matchmaking", Who.PLAYER)
def search(call: RouteCall, wanted: Search) -> QueueStatus:
    """Join a queue, with your party or your lobby if you lead one. Ask again within 30 s to stay.

    One who has a match already is given that.
    """
    db, me = call.db, call.me.id
    db.lock(MATCHMAKING)
    if (rules := db.get(queues, name=wanted.queue)) is None:
        raise missing(f"queue {wanted.queue}. A game server declares it when it starts")
    old = db.get(tables.places, account=me)
    if old and old.match_id:
        return place(call)
    accounts, private = _party_of(db, me, Queue(**rules.rules))
    pings = wanted.pings | ({wanted.region: 0.0} if wanted.region else {})
    renewed = {"pings": pings, "expires": db.now + ENTRY_LIFE}
    if not (old and db.change(entries, {"id": old.entry, "queue": wanted.queue}, **renewed)):
        places.stop_waiting(db, me)
        skill = fmean(each.mu for each in ratings_of(db, wanted.queue, accounts).values())
        skill += PARTY_EDGE * (len(accounts) - 1)
        entry = {"accounts": accounts, "skill": skill, "private": private, "since": db.now}
        db.insert(entries, id=(id := db.new_id()), queue=wanted.queue, **entry, **renewed)
        db.run_each(tables.places.insert(), [{"account": each, "entry": id} for each in accounts])
    return place(call)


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
    db, me = call.db, call.me.id
    found, notices = db.get(tables.places, account=me), latest(db, [me])[me]
    match = found and found.match_id and db.get(matches, id=found.match_id)
    if match and (server := db.get(servers, id=match.server)):
        return QueueStatus(state="matched", match=_shown(call, match, server), notices=notices)
    return QueueStatus(state="waiting" if found and found.entry else "idle", notices=notices)


def _shown(call: RouteCall, match: Row, server: Row) -> Match:
    known = people(call.db, [id for team in match.teams for id in team])
    teams = [[known[id] for id in team if id in known] for team in match.teams]
    ticket = issue_ticket(call, server, match).model_dump()
    return Match(id=match.id, queue=match.queue, teams=teams, **ticket)


@route("DELETE /matchmaking", Who.PLAYER)
def cancel(call: RouteCall) -> QueueStatus:
    """Leave the queue, with your group. If the match has been made already, you keep it."""
    call.db.lock(MATCHMAKING)
    places.stop_waiting(call.db, call.me.id)
    return place(call)


@route("DELETE /matchmaking/match", Who.PLAYER)
def leave_match(call: RouteCall) -> None:
    """Give up your seat, so that you can look for another. Its result still counts."""
    call.db.lock(MATCHMAKING)
    places.leave_match(call.db, call.me.id)
