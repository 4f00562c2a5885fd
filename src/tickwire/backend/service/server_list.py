"""The server list, and the tickets for what is on it."""

from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import exists, select

from tickwire.backend import match_models as models
from tickwire.backend.models import Id, Label
from tickwire.backend.service import lineups, liveness, versions
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.places import MATCHMAKING, close_matches, requeue
from tickwire.backend.service.problems import forbidden, missing
from tickwire.backend.service.tables import credentials, expected, matches, places, servers, tickets
from tickwire.game.account import Account, Ticket
from tickwire.transport.tickets import TicketClaims

route = Routes("servers")

LIFE = 20
"""The seconds for which a server stays listed after its last heartbeat."""
GRACE = 40
"""How much longer it keeps its matches, in case it has only been cut off from the backend."""
TICKET_MEMORY = 5 * models.TICKET_LIFE
"""For so long after a ticket, a server that is not trusted may report that account's arrival."""


def issue_ticket(
    call: RouteCall, server: Row, match: Row | None = None, *, invited_to: str | None = None
) -> models.Admission:
    account = Account(call.me.id, call.me.name, call.me.display_name)
    expires = call.db.now + models.TICKET_LIFE
    ticket = Ticket(account)
    if match:
        team = next(at for at, team in enumerate(match.teams) if account.id in team)
        sizes = len(match.teams), sum(map(len, lineups.lineup(match)))
        ticket = Ticket(account, match.id, team, *sizes, private=not match.rated)
    elif not call.db.get(credentials, name=server.credential, trusted=True):
        remembered = call.db.now + TICKET_MEMORY
        call.db.put(tickets, account=account.id, server=server.id, expires=remembered)
    made = match.created if match else 0.0
    claims = TicketClaims(
        ticket, server.invite, server.id, call.db.new_id()[:24], expires, made, invited_to
    )
    return models.Admission(ticket=str(call.service.issuer.sign(claims)), expires=expires)


def unlist(db: Transaction, which: Any) -> None:
    """Give up these servers' matches. Players who were still on their way keep their turn."""
    db.lock(MATCHMAKING)
    theirs = matches.c.server.in_(select(servers.c.id).where(which))
    who = places.c.account
    is_expected = exists().where(expected.c.account == who, expected.c.match_id == matches.c.id)
    seats = places.select().join(matches).where(theirs, is_expected)
    seats = seats.where(liveness.sends_heartbeats(who), liveness.is_present(who, db.now))
    on_their_way = db.all(seats.order_by(who))
    close_matches(db, theirs)
    requeue(db, on_their_way)
    db.delete(servers, which)


@route("DELETE /servers/{server}", Who.SERVER | Who.LISTER)
def leave_list(call: RouteCall, server: Id) -> None:
    assert call.server
    if not call.db.get(servers, id=server, credential=call.server.name):
        raise missing(f"server {server} of yours")
    unlist(call.db, servers.c.id == server)


@route("GET /servers", Who.ANYONE)
def list_servers(
    call: RouteCall,
    game: Label | None = None,
    region: Label | None = None,
    queue: Label | None = None,
    has_room: bool | None = None,
    after: Annotated[Id | None, Query(description="A server, for the next page.")] = None,
    version: Annotated[models.Version | None, Query(description="The client's.")] = None,
) -> list[models.GameServer]:
    given = {"game": game, "region": region, "queue": queue, "has_room": has_room}
    query = servers.select().filter_by(**{k: v for k, v in given.items() if v is not None})
    query = query.where(servers.c.expires > call.db.now, servers.c.id > (after or ""))
    query = query.where(versions.joinable(version)).order_by(servers.c.id)
    if not (rows := call.db.all(query.limit(models.SERVERS_A_PAGE))) and not after:
        versions.require_served(call.db, version, game=game, queue=queue)
    return [models.GameServer(id=row.id, invite=row.invite, **row.heartbeat) for row in rows]


@route("POST /servers/{server}/tickets", Who.PLAYER)
def ticket(call: RouteCall, server: Id, version: models.Version | None = None) -> models.Admission:
    """Get a ticket to join a listed server as this account."""
    if (found := call.db.get(servers, id=server)) is None or found.expires <= call.db.now:
        raise missing(f"server {server} on the list")
    if found.queue:
        raise forbidden(f"that server takes only those whom the queue {found.queue} sends")
    versions.require_same(found, version)
    return issue_ticket(call, found)
