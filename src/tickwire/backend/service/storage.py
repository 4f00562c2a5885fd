"""Saved JSON, by account and key.

Who may write a record follows from its key, and not from a flag. So a player cannot get in first,
and make one that a game server would then believe.
"""

from typing import Annotated

from fastapi import Header

from tickwire.backend.models import SERVER_KEYS, Id, Key, RecordInfo
from tickwire.backend.service.calls import RawJson, RouteCall, Routes, Who
from tickwire.backend.service.database import Row
from tickwire.backend.service.people import existing
from tickwire.backend.service.problems import Problem, forbidden, invalid, missing, or_404
from tickwire.backend.service.tables import records

route = Routes("storage")

MAX_RECORDS, MAX_TOTAL_BYTES = 256, 4 << 20
"""The limits on an account's own records. Those that game servers write have the same again."""

IfMatch = Annotated[
    str | None, Header(description="The ETag that you last saw, or * for any record or none.")
]
_ANY_JSON = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}
_INFO = [column for column in records.c if column.name in RecordInfo.model_fields]


@route("GET /storage", Who.PLAYER)
def list_records(call: RouteCall) -> list[RecordInfo]:
    return sorted(_held(call, call.me.id), key=lambda record: record.key)


@route("GET /storage/{key:path}", Who.PLAYER)
def load(call: RouteCall, key: Key) -> RawJson:
    """The value, with its ETag in a header."""
    return load_for(call, call.me.id, key)


@route("PUT /storage/{key:path}", Who.PLAYER, openapi_extra=_ANY_JSON)
def save(
    call: RouteCall, key: Key, public: bool | None = None, if_match: IfMatch = None
) -> RecordInfo:
    """The body is the value. Only the first write of a key needs no If-Match.

    A new record is private. One that exists stays as it is, unless `public` is given.
    """
    return save_for(call, call.me.id, key, public, if_match)


@route("DELETE /storage/{key:path}", Who.PLAYER)
def delete(call: RouteCall, key: Key, if_match: IfMatch = None) -> None:
    delete_for(call, call.me.id, key, if_match)


@route("GET /accounts/{account}/storage/{key:path}", Who.ANYONE | Who.PLAYER | Who.SERVER)
def load_for(call: RouteCall, account: Id, key: Key) -> RawJson:
    """Anyone may read a public record. Its owner and game servers may read any."""
    record = call.db.get(records, account=account, key=key)
    if not record or not (record.public or call.server or (call.player and call.me.id == account)):
        raise missing(f"record {key!r}")
    call.headers["ETag"] = record.etag
    return RawJson(record.value)


@route("PUT /accounts/{account}/storage/{key:path}", Who.SERVER, openapi_extra=_ANY_JSON)
def save_for(
    call: RouteCall, account: Id, key: Key, public: bool | None = None, if_match: IfMatch = None
) -> RecordInfo:
    """Save a record for an account, under a key that begins with server/."""
    if not call.body:
        raise invalid("body: give the value, as JSON")
    record = put(call, account, key, call.body, public, if_match)
    check_quota(call, account)
    call.headers["ETag"] = record.etag
    return record


@route("DELETE /accounts/{account}/storage/{key:path}", Who.SERVER)
def delete_for(call: RouteCall, account: Id, key: Key, if_match: IfMatch = None) -> None:
    or_404(_to_change(call, account, key, if_match), f"record {key!r}")
    call.db.delete(records, account=account, key=key)


def put(
    call: RouteCall, account: str, key: str, text: str, public: bool | None, if_match: str | None
) -> RecordInfo:
    """Store JSON as a record, if the caller may. Call `check_quota` before the transaction ends."""
    old, db = _to_change(call, account, key, if_match), call.db
    etag = f'"{db.random.randbytes(12).hex()}"'
    public = bool(old and old.public) if public is None else public
    record = RecordInfo(key=key, etag=etag, public=public, size=len(text.encode()), updated=db.now)
    db.put(records, account=account, value=text, **record.model_dump())
    return record


def check_quota(call: RouteCall, account: str) -> None:
    """Refuse the call if the records that its caller may write no longer fit in this account."""
    is_server = bool(call.server)
    sizes = [r.size for r in _held(call, account) if r.key.startswith(SERVER_KEYS) == is_server]
    if len(sizes) > MAX_RECORDS or sum(sizes) > MAX_TOTAL_BYTES:
        words = f"an account has room for {MAX_RECORDS} records and {MAX_TOTAL_BYTES >> 20} MiB"
        raise Problem(413, "quota", words)


def _held(call: RouteCall, account: str) -> list[RecordInfo]:
    rows = call.db.all(records.select().with_only_columns(*_INFO).filter_by(account=account))
    return [RecordInfo(**row._asdict()) for row in rows]


def _to_change(call: RouteCall, account: str, key: str, if_match: str | None) -> Row | None:
    """The record as it is, if the caller may change it and knows how it is."""
    if key.startswith(SERVER_KEYS) != bool(call.server):
        raise forbidden(
            f"game servers write the keys that begin with {SERVER_KEYS}, and players the rest"
        )
    call.db.lock("account", existing(call.db, account).id)
    record = call.db.get(records, account=account, key=key)
    if if_match is None:
        if record:
            raise Problem(
                428, "conflict", f"{key!r} exists: load it, and give its ETag as If-Match"
            )
        return None
    # A proxy that compresses a reply may make its tag weak.
    seen = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    # HTTP's own * needs a record to exist. Here it does not, or a first save would be lost.
    if not ("*" in seen or (record and record.etag.strip('"') in seen)):
        raise Problem(412, "conflict", f"{key!r} has changed since you loaded it")
    return record
