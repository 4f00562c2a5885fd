"""The stored schema. A change here needs a migration: see docs/backend-operations.md."""

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from tickwire.backend.service.schema import (
    account_key,
    define,
    foreign_key,
    indexed,
    key,
    optional,
    unique,
)


def _flag() -> Column[bool]:
    return Column(Boolean, nullable=False, server_default=sql.false())


settings = define("settings", name=key(), value=JSON)
accounts = define(
    "accounts",
    id=key(),
    name=optional(Text),
    folded=optional(Text, unique=True),
    password=optional(Text),
    created=Double,
    banned_until=optional(Double),
    ban_reason=optional(Text),
    banned_at=optional(Double, index=True),
    display_name=optional(Text),
)
sessions = define(
    "sessions",
    digest=key(),
    account=foreign_key("accounts.id", index=True),
    expires=indexed(Double),
)
credentials = define("credentials", name=key(), digest=unique(Text), trusted=Boolean)
attempts = define("attempts", subject=key(), used=Integer, expires=indexed(Double))
codes = define(
    "codes",
    code=key(),
    room=Text,
    host_key=Text,
    term=Integer,
    relay_host=optional(Text),
    relay_port=Integer,
    expires=indexed(Double),
)
replies = define("replies", id=key(), sealed=LargeBinary, expires=indexed(Double))
notices = define(
    "notices", account=account_key(), number=key(BigInteger), kind=Text, subject=Text, at=Double
)
records = define(
    "records",
    account=account_key(),
    key=key(),
    etag=Text,
    public=Boolean,
    size=Integer,
    updated=Double,
    value=Text,
)
boards = define("boards", name=key(), rules=JSON, season=Integer, since=Double)
scores = define(
    "scores",
    account=account_key(),
    board=foreign_key("boards.name", primary_key=True),
    season=key(Integer),
    sort=BigInteger,
    at=Double,
)
sql.Index("ix_scores_in_order", *scores.c["board", "season", "sort", "at", "account"])
tallies = define(
    "tallies",
    board=foreign_key("boards.name", primary_key=True),
    season=key(Integer),
    node=key(BigInteger),
    total=Integer,
)
results = define("results", id=key(), digest=Text)
queues = define("queues", name=key(), rules=JSON)
queue_versions = define(
    "queue_versions", queue=foreign_key("queues.name", primary_key=True), version=key(), rules=JSON
)
"""A queue's rules as the servers of one version have declared them."""
ratings = define(
    "ratings",
    account=account_key(),
    queue=key(),  # or the name of a turn-based game
    mu=Double,
    sigma=Double,
)
groups = define(
    "groups",
    id=key(),
    kind=Text,
    code=unique(Text),
    game=indexed(Text),
    name=Text,
    details=JSON,
    seats=Integer,
    listed=Boolean,
    removed=JSON,
    expires=indexed(Double),
)
members = define(
    "members",
    account=account_key(),
    group_id=foreign_key("groups.id", index=True),
    number=Integer,
    ready=Boolean,
    version=optional(Text),
)
servers = define(
    "servers",
    id=key(),
    credential=foreign_key("credentials.name"),
    address=unique(Text),
    invite=Text,
    game=Text,
    region=Text,
    queue=optional(Text),
    has_room=Boolean,
    heartbeat=JSON,
    expires=Double,
    version=optional(Text),
    draining=_flag(),
    sequences=optional(JSON),  # by field of the heartbeat, the number of its last changes
    free_rooms=optional(Integer),  # set only if players may be sent to its rooms
)
served_versions = define(
    "served_versions", version=key(), game=key(), queue=key(), expires=indexed(Double)
)
"""The versions that have a server, or had one a moment ago. `queue` is empty for none."""
tickets = define("tickets", account=account_key(), server=key(), expires=indexed(Double))
"""The accounts that have lately been given a ticket for a server that is not trusted."""
attendance = define(
    "attendance",
    account=account_key(),
    server=foreign_key("servers.id", primary_key=True, index=True),
    room=Text,
    match_id=optional(Text),
)
"""Who has a seat on which server, as its heartbeats say. `room` is empty if it has no rooms."""
presence = define("presence", account=account_key(), client=key(), expires=indexed(Double))
"""The clients that are running. A `client` of "" stands for one that sends no heartbeats."""
entries = define(
    "entries",
    id=key(),
    queue=foreign_key("queues.name", index=True),
    accounts=JSON,
    skill=Double,
    pings=JSON,
    private=Boolean,
    since=Double,
    expires=Double,
    version=optional(Text),
    client=optional(Text),  # the client that asked, if it sends heartbeats
    paused=_flag(),  # it only keeps a place, until its player asks again
    rematch_of=optional(Text, index=True),
)
matches = define(
    "matches",
    id=key(),
    queue=foreign_key("queues.name"),
    credential=Text,
    teams=JSON,
    rated=Boolean,
    created=indexed(Double),
    server=foreign_key("servers.id", "SET NULL", nullable=True, index=True),
    begun=Boolean,
    version=optional(Text),
    region=optional(Text),
    details=optional(JSON),
    team_size=optional(Integer),  # set only if it takes backfill
    replaced=optional(JSON),  # see `lineups`
    rematch_of=optional(Text),
    ended=optional(Double),
    cancelled_on=optional(Text, index=True),  # the server that it had, if it was cancelled
)
"""A match is open for as long as it has a server."""
expected = define(
    "expected",
    account=account_key(),
    match_id=foreign_key("matches.id", primary_key=True, index=True),
    due=Double,
)
"""The players whom an open match still waits for, and until when."""
last_matches = define(
    "last_matches",
    account=account_key(),
    match_id=foreign_key("matches.id", index=True),
    answer=optional(Text),
    version=optional(Text),
    deadline=optional(Double, index=True),
)
"""Each account's latest match, and its answer to a rematch: see `rematch_answers`."""
places = define(
    "places",
    account=account_key(),
    entry=foreign_key("entries.id", nullable=True, index=True),
    match_id=foreign_key("matches.id", nullable=True, index=True),
    team=optional(Integer),
    search=optional(JSON),  # the entry that led to this seat, from which it can be restored
    proposal=optional(Text, index=True),  # these three are described in `proposals`
    confirmer=optional(Text),
    confirm_by=optional(Double, index=True),
    free_from=optional(Double),  # when backfill may take the seat of one who has left the server
)
"""An account has one row at most, and so is in one queue or one match."""
turn_matches = define(
    "turn_matches",
    id=key(),
    game=Text,
    version=Integer,
    status=Text,
    players=Integer,
    open=Boolean,
    turn=Integer,
    state=optional(Text),
    updated=Double,
)
sql.Index("ix_turn_matches_by_status", *turn_matches.c["status", "game", "updated"])
turn_seats = define(
    "turn_seats",
    match_id=foreign_key("turn_matches.id", primary_key=True),
    seat=key(Integer),
    account=foreign_key("accounts.id", "SET NULL", nullable=True, index=True),
    joined=Boolean,
    resigned=Boolean,
    since=Integer,
    deadline=optional(Double, index=True),
    rank=optional(Integer),
)

worlds = define(
    "worlds", name=key(), secret=Text, epoch=Double, version=BigInteger, last_player=BigInteger
)
world_nodes = define(
    "world_nodes", world=key(), id=key(), address=Text, expires=Double, draining=Boolean
)
zones = define(
    "zones",
    world=key(),
    id=key(BigInteger),
    area=JSON,
    root=Integer,  # which of the first zones it is a part of
    retired=Boolean,
    node=Text,
    address=Text,
    fence=BigInteger,
    expires=Double,
    since=Double,  # when it was last taken or given up
    synced=BigInteger,  # the version of the zone map at its last checkpoint
    players=Integer,
    cut=optional(JSON),
    state=optional(Text),
)
things = define(
    "things",
    world=key(),
    id=key(BigInteger),
    zone=indexed(BigInteger),
    rank=BigInteger,
    key=optional(Text, index=True),
    record=optional(Text),
    saved=Double,
)
world_bans = define(
    "world_bans",
    id=Column(Integer, primary_key=True),
    world=Text,
    key=optional(Text),
    address=optional(Text),
    reason=Text,
    until=Double,
)
world_bans.dialect_options["sqlite"]["autoincrement"] = True
