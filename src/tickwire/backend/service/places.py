"""Takes accounts out of queues and matches. Groups, queues, matches and servers share one lock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import select

from tickwire.backend.service import liveness, rematch_answers, searches
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.tables import accounts, entries, expected, matches, places

MATCHMAKING = "matchmaking"


def stop_waiting(db: Transaction, account: str, notice: str = "cancelled") -> None:
    """Take an account out of its queue, with its whole party. `notice` is for one who is alone."""
    place = db.get(places, account=account)
    if place and place.proposal:
        withdraw_proposal(db, place.proposal, [account], notice)
    elif place and (entry := db.get(entries, id=place.entry) if place.entry else None):
        db.delete(entries, id=entry.id)
        if entry.rematch_of:
            rematch_answers.refuse(db, [account], "left")
        kind = notice if len(entry.accounts) == 1 and not entry.private else "cancelled"
        notify(db, kind, [(each, entry.id) for each in entry.accounts])


def withdraw_proposal(
    db: Transaction, proposal: str, missing: Collection[str] = (), notice: str = "cancelled"
) -> None:
    """Undo seats that have yet to be confirmed. All but the parties of the `missing` search on."""
    by_entry: dict[str, list[Row]] = defaultdict(list)
    for seat in db.find(places, places.c.account, proposal=proposal):
        by_entry[seat.search["entry"]["id"]].append(seat)
    db.delete(places, proposal=proposal)
    db.delete(matches, id=proposal)
    for id, seats in by_entry.items():
        if not (absent := [seat.account for seat in seats if seat.account in missing]):
            searches.resume(db, seats)
            continue
        if seats[0].search["entry"]["rematch_of"]:
            rematch_answers.refuse(db, absent, "gone" if notice == "absent" else "left")
        kind = notice if searches.is_alone(seats[0]) else "cancelled"
        notify(db, kind, [(seat.account, id) for seat in seats])


def refuse_rematch(db: Transaction, account: str, answer: str) -> None:
    rematch_answers.refuse(db, [account], answer)
    place = db.get(places, account=account)
    if place and place.proposal and place.search["entry"]["rematch_of"]:
        withdraw_proposal(db, place.proposal, [account])


def leave_match(db: Transaction, account: str) -> None:
    refuse_rematch(db, account, "left")
    place = db.get(places, account=account, proposal=None)
    if place and place.match_id:
        db.delete(places, account=account)
        # The server's next heartbeat says whether they had come, or have let the others down.
        db.change(expected, {"account": account, "match_id": place.match_id}, due=0)
        if not db.get(places, match_id=place.match_id, proposal=None):
            close_matches(db, matches.c.id == place.match_id)


def close_matches(db: Transaction, which: Any) -> None:
    """Frees their players and their servers. A result can still be reported."""
    ids = select(matches.c.id).where(which)
    seats = places.c.match_id.in_(ids)
    proposed = select(places.c.proposal).where(seats, places.c.proposal.is_not(None)).distinct()
    for proposal in sorted(db.values(proposed)):
        withdraw_proposal(db, proposal)
    liveness.allow_for_plain_clients(db, accounts.c.id.in_(select(places.c.account).where(seats)))
    db.delete(places, seats)
    db.delete(expected, expected.c.match_id.in_(ids))
    still_open = matches.update().where(which, matches.c.server.is_not(None))
    db.run(still_open.values(server=None, ended=db.now))


def requeue(db: Transaction, seats: Sequence[Row]) -> None:
    """Give the holders of these seats, whose matches have closed, their places in the queue."""
    kept = [(seat.account, seat.match_id) for seat in seats if searches.keep_place(db, seat)]
    for account, _ in kept:
        rematch_answers.refuse(db, [account], "left")
    notify(db, "requeued", kept)
