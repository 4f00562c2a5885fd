"""Playing again with the same players.

When all have asked, they become one private entry of the same queue, which waits only for a server.
"""

from collections.abc import Sequence

from tickwire.backend.match_models import RematchRequest, RematchStatus
from tickwire.backend.service import (
    lineups,
    liveness,
    places,
    proposals,
    queues,
    rematch_answers,
    searches,
    versions,
)
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import people
from tickwire.backend.service.problems import Problem, missing
from tickwire.backend.service.rematch_answers import ASKED, REFUSALS
from tickwire.backend.service.tables import entries, last_matches, matches

route = Routes("rematches")

WINDOW = 600
"""For so many seconds after a match has ended, its players may ask to play it again."""


@route("PUT /rematch", Who.PLAYER)
def ask_for_rematch(call: RouteCall, wanted: RematchRequest) -> RematchStatus:
    """Ask to play your last match again. Ask again, with `of`, on each notice and within 30 s.

    It fails with "no_rematch" once one of the players has declined, left or gone away.
    """
    db, me = call.db, call.me.id
    db.lock(places.MATCHMAKING)
    liveness.note_call(db, me)
    mine = db.get(last_matches, account=me)
    match = mine and db.get(matches, id=mine.match_id)
    if mine and match and wanted.of and match.rematch_of == wanted.of and match.server:
        return RematchStatus(of=wanted.of, **dict(queues.status(call)))
    if not (mine and match) or wanted.of not in (None, match.id) or match.cancelled_on:
        raise missing("match of yours to play again")
    if mine.answer != ASKED and db.now - (match.ended or db.now) > WINDOW:
        raise missing(f"match of yours from the last {WINDOW // 60} minutes")
    players = [account for team in lineups.lineup(match) for account in team]
    answers = {row.account: row for row in db.find(last_matches, match_id=match.id)}
    _check_answers(db, me, players, answers)
    version = _agreed_version(db, match, wanted.version or match.version, answers)
    unasked = [each for each in players if each != me and answers[each].answer is None]
    if mine.answer is None:
        deadline = db.now + rematch_answers.PATIENCE
        db.change(last_matches, {"account": me}, answer=ASKED, version=version, deadline=deadline)
        liveness.watch(db, unasked)
        notify(db, "rematch", [(each, match.id) for each in players if each != me])
        if not unasked:
            _enter(db, match, players, version)
    db.change(entries, {"rematch_of": match.id}, expires=db.now + searches.ENTRY_LIFE)
    proposals.confirm(db, me, None)
    if unasked:
        known, notices = people(db, unasked), queues.status(call).notices
        others = [known[each] for each in unasked]
        return RematchStatus(of=match.id, state="waiting", notices=notices, waiting_for=others)
    return RematchStatus(of=match.id, **dict(queues.status(call)))


def _check_answers(
    db: Transaction, me: str, players: Sequence[str], answers: dict[str, Row]
) -> None:
    for account in sorted(players, key=lambda each: each == me):
        answer = answers[account].answer if account in answers else "left"
        if answer in REFUSALS:
            person = people(db, [account]).get(account)
            who = "this player" if account == me else (person and person.name) or "a player"
            raise Problem(409, "no_rematch", f"{who} {REFUSALS[answer]}")


def _agreed_version(
    db: Transaction, match: Row, version: str | None, answers: dict[str, Row]
) -> str | None:
    """They may all have updated since, but then they must all have the same version."""
    versions.require_served(db, version, queue=match.queue)
    if any(row.answer == ASKED and row.version != version for row in answers.values()):
        words = "the players no longer have one version of the game"
        raise Problem(426, "update", f"{words}. Whoever has the older one must update")
    return version


def _enter(db: Transaction, match: Row, players: Sequence[str], version: str | None) -> None:
    """Everyone has asked. The last match is over for them, though its result can still come."""
    places.close_matches(db, matches.c.id == match.id)
    db.change(last_matches, {"match_id": match.id}, deadline=None)
    entry = {"queue": match.queue, "skill": 0.0, "pings": {match.region: 0.0}, "private": True}
    searches.enter(db, players, version=version, rematch_of=match.id, **entry)


@route("DELETE /rematch", Who.PLAYER)
def decline_rematch(call: RouteCall) -> None:
    """Say that you will not play your last match again. Those who have asked are told at once."""
    call.db.lock(places.MATCHMAKING)
    places.refuse_rematch(call.db, call.me.id, "declined")
