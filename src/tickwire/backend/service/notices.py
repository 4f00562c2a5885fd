"""Tells an account that something has happened: at once if it is asking, or whenever it next does.

Each account's notices are numbered, so a client that says which it has seen misses none. Those who
wait hold no thread and no connection. One query for all of them finds who has news.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated

from fastapi import Depends, Query, Request
from sqlalchemy import bindparam, func, select

from tickwire.backend.models import LARGEST_NUMBER, Notice
from tickwire.backend.service import liveness
from tickwire.backend.service.calls import RouteCall, Routes, Who, required_token
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.people import lock_accounts
from tickwire.backend.service.tables import notices

route = Routes("notices")

KEPT = 200
LONGEST_WAIT = 30
_AT_ONCE = 5000


def _batches(accounts: Sequence[str]) -> list[Sequence[str]]:
    return [accounts[at : at + _AT_ONCE] for at in range(0, len(accounts), _AT_ONCE)]


def latest(db: Transaction, accounts: Sequence[str]) -> dict[str, int]:
    found = dict.fromkeys(accounts, 0)
    query = select(notices.c.account, func.max(notices.c.number)).group_by(notices.c.account)
    for batch in _batches(accounts):
        found |= {row[0]: row[1] for row in db.all(query.where(notices.c.account.in_(batch)))}
    return found


def notify(
    db: Transaction, kind: str, told: Iterable[tuple[str, str]], *, replacing: bool = False
) -> None:
    """Add a notice for each account in `told`, which pairs it with the id of the subject.

    With `replacing`, it takes the place of any earlier one of the same kind and subject, so that
    something frequent, such as chat, does not push out the account's other notices.
    """
    subjects = dict(told)
    held = [id for ids in _batches(sorted(subjects)) for id in lock_accounts(db, ids)]
    last = latest(db, held)
    new = [{"account": id, "number": last[id] + 1, "subject": subjects[id]} for id in held]
    if replacing:
        for subject, alike in itertools.groupby(held, subjects.get):
            for ids in _batches(list(alike)):
                db.delete(notices, notices.c.account.in_(ids), kind=kind, subject=subject)
    db.run_each(notices.insert().values(kind=kind, at=db.now), new)
    own = notices.alias()
    numbers = select(own.c.number).filter_by(account=bindparam("who")).order_by(own.c.number.desc())
    too_old = notices.c.number <= numbers.offset(KEPT).limit(1).scalar_subquery()
    forgetting = notices.delete().filter_by(account=bindparam("who")).where(too_old)
    db.run_each(forgetting, [{"who": id} for id in held if last[id] >= KEPT])


def erase_subject(db: Transaction, subject: str, kind: str, told: Iterable[str]) -> None:
    """Delete the notices about `subject`. Their owners and `told` get one of `kind`, with none.

    An account's latest notice must never simply go, or the next would reuse its number, and a
    client that had seen that number would miss it.
    """
    owners = db.values(select(notices.c.account).filter_by(subject=subject))
    notify(db, kind, [(id, "") for id in (*owners, *told)], replacing=True)
    db.delete(notices, subject=subject)


class Waiters:
    """The long polls for notices that are waiting on this instance."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, tuple[str, int]] = {}
        self._closed = False

    async def wait(self, account: str, after: int, seconds: float) -> None:
        self._waiting[event := asyncio.Event()] = account, after
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), 0 if self._closed else seconds)
        finally:
            del self._waiting[event]

    async def look(self) -> None:
        if waiting := dict(self._waiting):
            accounts = list({account for account, _ in waiting.values()})
            numbers = await asyncio.to_thread(self._database.read, lambda db: latest(db, accounts))
            for event, (account, after) in waiting.items():
                if numbers[account] > after:
                    event.set()

    def close(self) -> None:
        self._closed = True
        for event in self._waiting:
            event.set()


@route.router.get("/notices", operation_id="notices")
async def read_notices(
    request: Request,
    token: Annotated[str, Depends(required_token)],
    after: Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="The last that you saw.")] = 0,
    wait: Annotated[
        float, Query(ge=0, le=LONGEST_WAIT, description="Seconds, if there is none.")
    ] = 0,
) -> list[Notice]:
    call = RouteCall(request, Who.PLAYER, token)

    def read(db: Transaction) -> tuple[str, list[Notice]]:
        me, _ = call.identify(db)
        assert me
        newer = notices.select().filter_by(account=me.id).where(notices.c.number > after)
        return me.id, [Notice(**row._asdict()) for row in db.all(newer.order_by(notices.c.number))]

    def look() -> tuple[str, list[Notice]]:
        return call.service.database.read(read)

    await call.service.run_blocking(liveness.note_read, call, wait)
    account, found = await call.service.run_blocking(look)
    if wait and not found:
        await request.app.state.waiters.wait(account, after, wait)
        _, found = await call.service.run_blocking(look)
    return found
