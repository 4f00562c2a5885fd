"""Listing, creating and joining the rooms of listed servers."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Select, select

from tickwire.backend.match_models import Admission
from tickwire.backend.models import Label
from tickwire.backend.room_models import ListedRoom, ReportedRoom, RoomDetails, RoomWanted, Version
from tickwire.backend.service import versions
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import Problem, invalid, missing
from tickwire.backend.service.room_table import RoomWriter, report_of, rooms
from tickwire.backend.service.server_list import issue_ticket
from tickwire.backend.service.tables import servers
from tickwire.game.room_listing import checked_details
from tickwire.server.named_rooms import new_room_name
from tickwire.transport.room_requests import RoomIntent, RoomRequest
from tickwire.transport.tickets import with_room

route = Routes("rooms")

_FILTER: TypeAdapter[dict[str, Any]] = TypeAdapter(RoomDetails)


def _hosts(db: Transaction, game: str, version: str | None, region: str | None) -> Select[Any]:
    """The live servers that take this client into rooms, with those that are draining."""
    found = select(servers.c.id).filter_by(game=game, **({"region": region} if region else {}))
    is_live = servers.c.expires > db.now, servers.c.free_rooms.is_not(None)
    return found.where(*is_live, versions.joinable(version))


@route("GET /rooms", Who.PLAYER)
def list_rooms(
    call: RouteCall,
    game: Label,
    version: Annotated[Version | None, Query(description="The client's.")] = None,
    region: Label | None = None,
    where: Annotated[str, Query(max_length=4000, description="A filter, as JSON.")] = "{}",
    has_room: bool = False,
    after: Annotated[int, Query(ge=-1, lt=1 << 24, description="A slot, for the next page.")] = -1,
) -> list[ListedRoom]:
    """Up to 50 rooms whose details match the filter. A server that is draining shows none."""
    try:
        filters = _FILTER.validate_json(where)
    except ValidationError as error:
        raise invalid(f"where: {error.errors()[0]['msg']}") from None
    hosts = _hosts(call.db, game, version, region).filter_by(draining=False)
    regions = {row.id: row.region for row in call.db.all(hosts.add_columns(servers.c.region))}
    if not regions:
        versions.require_served(call.db, version, game=game)
    page = call.service.room_index.page(call.db, regions, filters, after, has_room)
    return [ListedRoom(**vars(room), server=id, region=regions[id]) for room, id in page]


@route("POST /rooms/tickets", Who.PLAYER)
def join_room(call: RouteCall, wanted: RoomWanted) -> Admission:
    """Get a ticket for a room, which is chosen or created as the `intent` says.

    A seat is kept for 20 s. The room's server checks its lock and its password.
    """
    given = checked_details(wanted.options), checked_details(wanted.where)
    request = RoomRequest(RoomIntent[wanted.intent.upper()], wanted.hidden, *given)
    if request.intent is RoomIntent.FIND:
        request = request._replace(hidden=False)
    try:
        request.encode(), request.first_options()
    except ValueError as error:
        raise invalid(str(error)) from None
    db, writer = call.db, RoomWriter(call.db)
    if room := _existing(call, wanted, request):
        request = _request_to_join(room, request, wanted.has_password)
    else:
        room = _new_room(db, writer, wanted, request)
        if request.intent is RoomIntent.CREATE and not wanted.has_password:
            request = request._replace(intent=RoomIntent.OPEN)  # Another may arrive there first.
    (server,), report = db.find(servers, id=room.server), report_of(room)
    # Anyone can ask for a ticket, so a room with a password keeps a seat only for its creator.
    if not (report.has_password and report.players) and not report.locked:
        writer.reserve(call.me.id, room.slot)
    return _for_room(issue_ticket(call, server), room.name, request)


def _existing(call: RouteCall, wanted: RoomWanted, request: RoomRequest) -> Row | None:
    db, hosts = call.db, _hosts(call.db, wanted.game, wanted.version, wanted.region)
    if request.intent is RoomIntent.FIND:
        ids = db.values(hosts.filter_by(draining=False))
        found = call.service.room_index.find(db, ids, request.where)
        return db.get(rooms, slot=found.slot) if found else None
    if request.intent is RoomIntent.CREATE and not wanted.name:
        return None
    hosts = hosts.filter_by(id=wanted.server) if wanted.server else hosts
    named = rooms.select().filter_by(name=wanted.name).where(rooms.c.server.in_(hosts))
    room = db.first(named.order_by(rooms.c.slot))
    if room and request.intent is RoomIntent.CREATE:
        raise Problem(409, "conflict", f"there is a room '{wanted.name}' already")
    if room is None and request.intent is RoomIntent.JOIN:
        raise missing(f"room '{wanted.name}' now")
    return room


def _request_to_join(room: Row, request: RoomRequest, has_password: bool) -> RoomRequest:
    """Whoever arrives first opens a room, so until then each brings its creator's options.

    Only its creator may open it with a password, or without the one that it is to have.
    """
    if room.is_open:
        return request
    report = report_of(room)
    if report.has_password or has_password:
        return RoomRequest(RoomIntent.JOIN)
    options = dict(report.details)
    if request.intent is not RoomIntent.FIND:
        return RoomRequest(RoomIntent.OPEN, report.hidden, options)
    # The filter still serves if the room fills. It must not change the options, or repeat them.
    where = {key: options.pop(key) for key in request.where if not isinstance(options[key], list)}
    return request._replace(options=options, where=where)


def _new_room(db: Transaction, writer: RoomWriter, wanted: RoomWanted, request: RoomRequest) -> Row:
    hosts = _hosts(db, wanted.game, wanted.version, wanted.region).filter_by(draining=False)
    emptiest = hosts.add_columns(servers.c.free_rooms).order_by(servers.c.free_rooms.desc(), "id")
    if (host := db.first(emptiest.limit(1))) is None:
        versions.require_served(db, wanted.version, game=wanted.game)
        where = f" in {wanted.region}" if wanted.region else ""
        raise Problem(409, "no_server", f"no server of {wanted.game}{where} has rooms to join")
    if host.free_rooms <= 0:
        raise Problem(409, "no_server", f"every server of {wanted.game} is full")
    db.change(servers, {"id": host.id}, free_rooms=host.free_rooms - 1)
    is_named = request.intent is RoomIntent.OPEN or (wanted.name and wanted.intent == "create")
    name = wanted.name if is_named else new_room_name(db.random.randbytes)
    seats = db.find(servers, id=host.id)[0].heartbeat["room_seats"]
    has_password = wanted.has_password and request.intent is not RoomIntent.FIND
    report = ReportedRoom(0, seats, False, request.hidden, has_password, request.first_options())
    return db.find(rooms, slot=writer.add(host.id, name, report, is_open=False))[0]


def _for_room(admission: Admission, name: str, request: RoomRequest) -> Admission:
    return admission.model_copy(update={"ticket": with_room(admission.ticket, name, request)})


def invited_ticket(call: RouteCall, server: Row, room: str) -> Admission:
    """The caller's ticket for a room to which a friend who is in it has invited them."""
    if server.heartbeat.get("one_game"):
        return issue_ticket(call, server)
    return _for_room(
        issue_ticket(call, server, invited_to=room), room, RoomRequest(RoomIntent.JOIN)
    )
