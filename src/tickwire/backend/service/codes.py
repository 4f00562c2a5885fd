"""Join codes. Each leads to a host's key, and to the relay where that host waits."""

import hashlib
import hmac
from typing import Annotated, Any

from pydantic import StringConstraints

from tickwire.backend.match_models import Hex32
from tickwire.backend.models import Count, Id, RequestModel, ResponseModel
from tickwire.backend.service import attempts
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.problems import Problem, invalid, missing
from tickwire.backend.service.relaying import Relaying
from tickwire.backend.service.tables import codes
from tickwire.transport.traversal.join_codes import LENGTH, parse, spell
from tickwire.transport.traversal.relay_messages import ROOM_BYTES, permit_for

route = Routes("join codes")

LIFE = 60
"""The seconds for which a code lasts after its last renewal."""


class ClaimRequest(RequestModel):
    """A host's request for a join code, or to keep the one that it has."""

    key: Hex32
    secret: Id
    """The same secret always gives the same code."""
    term: Count = 0
    """How often the match has changed its host."""
    has_relay: bool = False
    """Whether the host has reached its relay. If not, the code moves to this instance's."""


class CodeLookup(RequestModel):
    """A guest's request for the host and the relay of a join code."""

    key: Hex32
    code: Annotated[str, StringConstraints(max_length=32)]


class CodeResponse(ResponseModel):
    """A join code, its host, and a permit for the relay where that host waits."""

    code: str
    host_key: str
    relay_host: str | None
    """None for the backend's own name."""
    relay_port: int
    relay_key: str
    permit: str


def _relay(call: RouteCall) -> Relaying:
    if call.service.relay is None:
        raise Problem(403, "no_codes", "this backend gives out no join codes")
    return call.service.relay


def _code_response(call: RouteCall, row: dict[str, Any], key: str) -> CodeResponse:
    permit = permit_for(call.service.relay_secret, bytes.fromhex(row["room"]), bytes.fromhex(key))
    return CodeResponse(**row, relay_key=_relay(call).key.hex(), permit=permit.hex())


@route("PUT /codes", Who.ANYONE)
def claim_code(call: RouteCall, claim: ClaimRequest) -> CodeResponse:
    """Get a join code, or keep it for another minute."""
    relay, db = _relay(call), call.db
    room = hashlib.sha256(bytes.fromhex(claim.secret)).digest()[:ROOM_BYTES]
    # The code is not random, so a host gets it back however long the backend was down.
    code = parse(spell(hmac.digest(call.service.relay_secret, b"code" + room, "sha256")[:LENGTH]))
    db.lock("code", code)
    if (old := db.get(codes, code=code)) is None:
        attempts.spend(db, attempts.on_new("codes", call.host))
    elif old.room != room.hex():
        raise Problem(409, "conflict", "by a rare chance, that code is in use. Host again")
    elif old.term > claim.term:
        raise Problem(409, "gone", "the match has gone on with another host")
    host, port = (old.relay_host, old.relay_port) if old and claim.has_relay else relay.address
    row = {"code": code, "room": room.hex(), "host_key": claim.key, "term": claim.term}
    row |= {"relay_host": host, "relay_port": port}
    db.put(codes, **row, expires=db.now + LIFE)
    return _code_response(call, row, claim.key)


@route("POST /codes/lookup", Who.ANYONE)
def look_up_code(call: RouteCall, guess: CodeLookup) -> CodeResponse:
    _relay(call)
    try:
        code = parse(guess.code)
    except ValueError as error:
        raise invalid(f"code: {error}") from None
    limits = attempts.on_guessing_codes(call.host)
    call.service.database.write(lambda db: attempts.spend(db, limits))
    if (row := call.db.get(codes, code=code)) is None or row.expires <= call.db.now:
        raise missing(f"game with the code {code}. Check it, and that the host is still there")
    attempts.refund(call.db, limits)
    return _code_response(call, row._asdict(), guess.key)
