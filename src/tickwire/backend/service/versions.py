"""Pairs a client only with servers and players of its own version, and says when it must update.

A version is what `tickwire.backend.versions.version_of` gives. A client that states none is
offered everything.
"""

from typing import Any

from sqlalchemy import select, true

from tickwire.backend.match_models import Heartbeat, Queue
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import Problem, missing
from tickwire.backend.service.tables import queue_versions, queues, served_versions, servers

AWAY = 30
"""For so many seconds after its last server has gone or begun to drain, a version may come back."""
_RENEW_AFTER = 4


def joinable(version: str | None) -> Any:
    """The condition on `servers` under which a client of this version can join one."""
    return true() if version is None else servers.c.version == version


def require_served(
    db: Transaction, version: str | None, *, game: str | None = None, queue: str | None = None
) -> None:
    """Raise "update" if this game or queue has servers, but this version has none to wait for."""
    if version is None:
        return
    scope = {name: value for name, value in (("game", game), ("queue", queue)) if value}
    mine = served_versions.select().filter_by(version=version, **scope)
    if db.first(mine.where(served_versions.c.expires > db.now).limit(1)):
        return
    others = select(servers.c.heartbeat).filter_by(draining=False, **scope)
    others = others.where(servers.c.expires > db.now, servers.c.version.is_distinct_from(version))
    if other := db.first(others.order_by(servers.c.id).limit(1)):
        theirs = other.heartbeat.get("game_version")
        running = f"version {theirs}" if theirs else "another"
        raise must_update(f"no server runs this version of the game; they run {running}")


def require_same(server: Row, version: str | None) -> None:
    if version and version != server.version:
        words = "that server runs another version of the game"
        raise Problem(426, "update", f"{words}. Choose another, or update the game")


def must_update(why: str) -> Problem:
    return Problem(426, "update", f"{why}. Update the game")


def note_served(db: Transaction, beat: Heartbeat) -> None:
    """Many servers share one row, so it is written only now and then."""
    if beat.version and not beat.draining:
        key = {"version": beat.version, "game": beat.game, "queue": beat.queue or ""}
        row = db.get(served_versions, **key)
        if row is None or row.expires < db.now + AWAY - _RENEW_AFTER:
            db.put(served_versions, **key, expires=db.now + AWAY)


def declare_rules(db: Transaction, queue: Queue, version: str | None) -> None:
    """With no version, these rules hold for every version from now on."""
    db.put(queues, name=queue.name, rules=queue.model_dump())
    if version:
        db.put(queue_versions, queue=queue.name, version=version, rules=queue.model_dump())
    else:
        db.delete(queue_versions, queue=queue.name)


def rules_of(db: Transaction, queue: str, version: str | None) -> Queue:
    """A release may change a queue's rules, and the older servers still need the older rules."""
    row = db.get(queue_versions, queue=queue, version=version) if version else None
    if (row := row or db.get(queues, name=queue)) is None:
        raise missing(f"queue {queue}. A game server declares it when it starts")
    return Queue(**row.rules)
