"""The server list, and the tickets for what is on it."""

import ipaddress
import socket
from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import select

from tickwire.backend import match_models as models
from tickwire.backend.models import Id, Label
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.places import MATCHMAKING, close_matches
from tickwire.backend.service.problems import Problem, forbidden, missing
from tickwire.backend.service.tables import matches, places, servers
from tickwire.game.account import Account, Ticket
from tickwire.net.address import Address
from tickwire.net.ping import ping
from tickwire.transport.tickets import TicketClaims

route = Routes("servers")

LIFE = 20
"""The seconds for which a server stays listed after its last heartbeat."""
GRACE = 40
"""How much longer it keeps its matches, in case it has only been cut off from the backend."""
TICKET_LIFE = 60
MAX_UNTRUSTED = 100
"""The most servers on one credential that may only list them."""


def issue_ticket(call: RouteCall, server: Row, match: Row | None = None) -> models.Admission:
    account, expires = Account(call.me.id, call.me.name), call.db.now + TICKET_LIFE
    ticket = Ticket(account)
    if match:
        team = next(at for at, team in enumerate(match.teams) if account.id in team)
        sizes = len(match.teams), sum(map(len, match.teams))
        ticket = Ticket(account, match.id, team, *sizes, private=not match.rated)
    made = match.created if match else 0.0
    claims = TicketClaims(ticket, server.invite, server.id, call.db.new_id()[:24], expires, made)
    return models.Admission(ticket=str(call.service.issuer.sign(claims)), expires=expires)


def unlist(db: Transaction, which: Any) -> None:
    db.lock(MATCHMAKING)
    close_matches(db, matches.c.server.in_(select(servers.c.id).where(which)))
    db.delete(servers, which)


@route("PUT /servers", Who.SERVER | Who.LISTER)
def heartbeat(call: RouteCall, beat: models.Heartbeat) -> models.Listed:
    """Be on the list for 20 s. At first, the backend pings the address to see that it is yours."""
    secret, database = bytes.fromhex(beat.secret), call.service.database
    id = models.server_id(secret)
    (_, credential), old = database.read(lambda db: (call.identify(db), db.get(servers, id=id)))
    assert credential
    if old and old.credential != credential.name:
        raise forbidden("that server was listed with another credential")
    if beat.queue and not credential.trusted:
        raise forbidden("this credential may only list servers, and not take matches")
    same = old and all(old.heartbeat[name] == getattr(beat, name) for name in ("host", "port"))
    host = Address.parse(old.invite).host if old and same else _verify_host(call, beat, credential)
    db, address = call.db, Address(host, beat.port, bytes.fromhex(beat.key))
    if not (same and db.get(servers, id=id)):
        unlist(db, (servers.c.address == address.host_and_port) & (servers.c.id != id))
        others = db.count(servers, servers.c.credential == credential.name, servers.c.id != id)
        if others >= MAX_UNTRUSTED and not credential.trusted:
            raise Problem(409, "quota", f"this credential may list {MAX_UNTRUSTED} servers")
    _follow_matches(db, id, beat)  # This takes its lock before the row, as a round does.
    db.put(
        servers,
        id=id,
        credential=credential.name,
        address=address.host_and_port,
        invite=str(address),
        has_room=beat.players < beat.max_players,
        heartbeat=beat.model_dump(exclude={"secret", "arrived"}),
        expires=db.now + LIFE,
        **beat.model_dump(include={"game", "region", "queue"}),
    )
    given = db.count(matches, matches.c.server == id)
    return models.Listed(id=id, issuer=call.service.issuer.public.hex(), now=db.now, matches=given)


def _verify_host(call: RouteCall, beat: models.Heartbeat, credential: Row) -> str:
    """The IP address to list: a name could be pointed elsewhere afterwards.

    A credential that is not trusted can make the backend ping only the address that it calls from.
    """
    try:
        found = socket.getaddrinfo(beat.host or call.host, beat.port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        raise Problem(422, "unproven", f"host: {beat.host} does not resolve") from None
    hosts = [ipaddress.ip_address(each[4][0]) for each in sorted(found, key=lambda each: each[0])]
    usable = [h for h in hosts if not (h.is_multicast or h.is_unspecified or h.is_link_local)]
    mine = [Address(str(h), beat.port) for h in usable if credential.trusted or str(h) == call.host]
    if not mine:
        raise Problem(422, "unproven", f"host: this server cannot be listed at {beat.host}")
    for address, rtt in zip(mine, ping(mine, secret=bytes.fromhex(beat.secret)), strict=True):
        if rtt is not None:
            return address.host
    advice = "Check that it is public, and that its port is open or forwarded"
    raise Problem(422, "unproven", f"this server does not answer at {mine[0]} by UDP. {advice}")


def _follow_matches(db: Transaction, server: str, beat: models.Heartbeat) -> None:
    """A match is over when it is empty, and nobody is still expected."""
    playing = set(beat.playing)
    for match in db.find(matches, server=server):
        if not (match.id in playing or _expects_players(db, match, beat.arrived.get(match.id))):
            db.lock(MATCHMAKING)
            close_matches(db, matches.c.id == match.id)
        elif not match.begun and (match.id in playing or match.id in beat.arrived):
            db.lock(MATCHMAKING)
            db.change(matches, {"id": match.id}, begun=True)


def _expects_players(db: Transaction, match: Row, arrived: list[str] | None) -> bool:
    """Whether someone who has kept their seat has yet to come, and still has time to."""
    if db.now - match.created > models.NO_SHOW:
        return False
    if arrived is None:  # then either nobody has come, or everyone has
        return not match.begun
    return any(place.account not in arrived for place in db.find(places, match_id=match.id))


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
) -> list[models.GameServer]:
    given = {"game": game, "region": region, "queue": queue, "has_room": has_room}
    query = servers.select().filter_by(**{k: v for k, v in given.items() if v is not None})
    query = query.where(servers.c.expires > call.db.now, servers.c.id > (after or ""))
    rows = call.db.all(query.order_by(servers.c.id).limit(models.SERVERS_A_PAGE))
    return [models.GameServer(id=row.id, invite=row.invite, **row.heartbeat) for row in rows]


@route("POST /servers/{server}/tickets", Who.PLAYER)
def ticket(call: RouteCall, server: Id) -> models.Admission:
    """Get a ticket to join a listed server as this account."""
    if (found := call.db.get(servers, id=server)) is None or found.expires <= call.db.now:
        raise missing(f"server {server} on the list")
    if found.queue:
        raise forbidden(f"that server takes only those whom the queue {found.queue} sends")
    return issue_ticket(call, found)
