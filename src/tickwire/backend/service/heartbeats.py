"""A game server's heartbeat: it keeps the server listed, and says who is playing there."""

import ipaddress
import socket

from tickwire.backend import match_models as models
from tickwire.backend.service import (
    account_bans,
    arrivals,
    attendance_reports,
    room_table,
    versions,
)
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.problems import Problem, forbidden
from tickwire.backend.service.server_list import LIFE, unlist
from tickwire.backend.service.tables import matches, servers
from tickwire.net.address import Address

route = Routes("servers")

MAX_UNTRUSTED = 100
"""The most servers on one credential that may only list them."""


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
    db.lock("server", id)
    current = db.get(servers, id=id)
    if not (same and current):
        unlist(db, (servers.c.address == address.host_and_port) & (servers.c.id != id))
        others = db.count(servers, servers.c.credential == credential.name, servers.c.id != id)
        if others >= MAX_UNTRUSTED and not credential.trusted:
            raise Problem(409, "quota", f"this credential may list {MAX_UNTRUSTED} servers")
    sequences: dict[str, int] = dict((current and current.sequences) or {})
    if current is None:  # The rows of its players refer to this one.
        _store(db, id, credential, address, beat, sequences)
    resync = _follow_rooms(db, id, credential, beat, sequences)
    resync += _follow(db, id, credential, beat, sequences)
    # The row is written after any lock is taken, as in a round. Until then it can be unlisted,
    # which deletes its players and its rooms.
    if not db.change(servers, {"id": id}, expires=db.now + LIFE):
        sequences, resync = {}, ["attendance", "room_list"]
    _store(db, id, credential, address, beat, sequences)
    versions.note_served(db, beat)
    return models.Listed(
        id=id,
        issuer=call.service.issuer.public.hex(),
        now=db.now,
        matches=db.count(matches, matches.c.server == id) + room_table.seats_kept(db, id),
        resync=resync,
        banned=account_bans.bans_for(db, id, credential),
        cancelled=arrivals.cancelled_on(db, id, beat.playing) if beat.queue else [],
        unseated=arrivals.unseated_on(db, id) if beat.queue else {},
    )


def _takes_rooms(credential: Row, beat: models.Heartbeat) -> bool:
    """Players do not choose the server of a room, so it must be trusted, and let them all in."""
    return bool(beat.room_list and credential.trusted and not (beat.queue or beat.password))


def _follow_rooms(
    db: Transaction, id: str, credential: Row, beat: models.Heartbeat, sequences: dict[str, int]
) -> list[str]:
    """As `_follow`, for the rooms and the seats that were kept in them."""
    if not ((changes := beat.room_list) and _takes_rooms(credential, beat)):
        return []
    if not changes.follows(sequences.get("room_list", 0)):
        return ["room_list"]
    sequences["room_list"] = changes.sequence
    arrived = list(beat.attendance.changed) if beat.attendance else []
    if changes.changed or changes.removed or changes.resync or arrived:
        (writer := room_table.RoomWriter(db)).apply(id, changes)
        writer.note_arrivals(id, arrived)
    return []


def _follow(
    db: Transaction, id: str, credential: Row, beat: models.Heartbeat, sequences: dict[str, int]
) -> list[str]:
    """Apply a heartbeat's changes, and advance `sequences`. Returns the fields to send whole."""
    if changes := beat.attendance:
        if not changes.follows(sequences.get("attendance", 0)):
            return ["attendance"]
        sequences["attendance"] = changes.sequence
        if beat.queue and (changes.changed or changes.removed or changes.resync):
            db.lock(MATCHMAKING)
        arrivals.note(db, id, attendance_reports.apply(db, id, credential, changes))
    if not (changes and changes.more):
        arrivals.follow_matches(db, id, beat)
    return []


def _store(
    db: Transaction,
    id: str,
    credential: Row,
    address: Address,
    beat: models.Heartbeat,
    sequences: dict[str, int],
) -> None:
    takes_rooms = _takes_rooms(credential, beat)
    db.put(
        servers,
        id=id,
        credential=credential.name,
        address=address.host_and_port,
        invite=str(address),
        has_room=beat.players < beat.max_players and not beat.draining,
        heartbeat=beat.model_dump(exclude={"secret", "arrived", "attendance", "room_list"}),
        free_rooms=beat.rooms - room_table.unopened(db, id) if takes_rooms else None,
        sequences=sequences,
        expires=db.now + LIFE,
        **beat.model_dump(include={"game", "region", "queue", "version", "draining"}),
    )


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
    times = call.service.ping(mine, secret=bytes.fromhex(beat.secret))
    for address, rtt in zip(mine, times, strict=True):
        if rtt is not None:
            return address.host
    advice = "Check that it is public, and that its port is open or forwarded"
    raise Problem(422, "unproven", f"this server does not answer at {mine[0]} by UDP. {advice}")
