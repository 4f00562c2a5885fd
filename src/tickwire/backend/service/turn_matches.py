"""Turn-based matches, whose players need never be online together."""

from typing import Any

from sqlalchemy import bindparam, exists, select

from tickwire.backend.match_models import Move, NewTurnMatch, TurnMatch
from tickwire.backend.models import Id
from tickwire.backend.service import attempts
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import existing
from tickwire.backend.service.problems import Problem, invalid, missing
from tickwire.backend.service.relations import IS_UNWANTED_SEAT, not_blocking
from tickwire.backend.service.tables import accounts, turn_matches, turn_seats
from tickwire.backend.service.turn_runner import LIVE, TurnRunner, players_of

route = Routes("turn-based matches")

MAX_LIVE = 50
"""The most matches that an account may be in. Invitations do not count, or others could fill it."""
_IS_LIVE = turn_matches.c.status.in_(LIVE)


def _ids_of(account: str, *where: Any) -> Any:
    query = select(turn_matches.c.id).join(turn_seats).where(turn_seats.c.account == account)
    return query.where(*where)


def forget(db: Transaction, service: Service, account: str) -> None:
    """Resign its matches, and remove those that nobody else has."""
    for id in db.values(_ids_of(account, _IS_LIVE).order_by(turn_matches.c.id)):
        TurnRunner(db, service, id).forget(account)
    other = turn_seats.alias()
    shared = exists().where(other.c.match_id == turn_matches.c.id, other.c.account != account)
    own = db.values(_ids_of(account, ~shared))
    db.run_each(turn_matches.delete().filter_by(id=bindparam("own")), [{"own": id} for id in own])


def opponents(db: Transaction, account: str) -> list[str]:
    """The accounts whose locks `forget` needs."""
    return [each for id in db.values(_ids_of(account, _IS_LIVE)) for each in players_of(db, id)]


def _locked(call: RouteCall, match: str) -> TurnRunner:
    """One of the caller's matches, with the locks of its players taken in order."""
    call.also_lock = lambda db, me: players if me in (players := players_of(db, match)) else ()
    if not call.db.get(turn_seats, match_id=match, account=call.me.id):
        raise missing(f"match {match} of yours")
    return TurnRunner(call.db, call.service, match)


def _check_room(call: RouteCall) -> None:
    if len(call.db.values(_ids_of(call.me.id, _IS_LIVE, turn_seats.c.joined))) >= MAX_LIVE:
        raise Problem(409, "quota", f"an account can be in {MAX_LIVE} matches at once")


@route("POST /turn-matches", Who.PLAYER)
def new_turn_match(call: RouteCall, wanted: NewTurnMatch) -> TurnMatch:
    """It begins when those who are invited have joined; or with nobody invited, when it is full."""
    db, me = call.db, call.me.id
    if (rules := call.service.rules.get(wanted.game)) is None:
        raise missing(f"game {wanted.game}. This backend has: {', '.join(call.service.rules)}")
    fewest, most = rules.players
    seated = [me, *(existing(db, id).id for id in wanted.invited)]
    players = len(seated) if wanted.invited else wanted.players or fewest
    if len(set(seated)) < len(seated) or not fewest <= players <= most:
        raise invalid(f"{rules.name} takes from {fewest} to {most} different players")
    _check_room(call)
    attempts.spend(db, attempts.on_invitations(me, wanted.invited))
    kind = {"game": rules.name, "status": "waiting", "players": players, "open": not wanted.invited}
    alike = [turn_matches.c[name] == value for name, value in kind.items()]
    if not wanted.invited and (waiting := db.value(_ids_of(me, *alike))):
        # A player waits in only one such match, or one who is idle could fill them all.
        return turn_match(call, waiting)
    runner = None if wanted.invited else _open_match(call, kind)
    if runner is None:
        id = db.new_id()
        db.insert(turn_matches, id=id, version=rules.version, turn=0, updated=db.now, **kind)
        empty = turn_seats.insert().values(match_id=id, joined=False, resigned=False, since=0)
        seats = [None, *seated[1:], *[None] * (players - len(seated))]
        db.run_each(empty, [{"seat": at, "account": each} for at, each in enumerate(seats)])
        notify(db, "invited", [(account, id) for account in not_blocking(db, me, wanted.invited)])
        runner = TurnRunner(db, call.service, id)
    runner.join(next(seat.seat for seat in runner.seats if seat.account is None), me)
    return runner.shown(me)


def _open_match(call: RouteCall, kind: dict[str, Any]) -> TurnRunner | None:
    """The open match that has waited the longest for another player."""
    call.db.lock("open turn matches", kind["game"])
    others = turn_matches.c.id.not_in(_ids_of(call.me.id).correlate(None))
    seated = select(turn_seats).join(accounts).where(turn_seats.c.match_id == turn_matches.c.id)
    banned = seated.where(accounts.c.banned_until > call.db.now)
    query = select(turn_matches.c.id).filter_by(**kind).where(others, ~banned.exists())
    while id := call.db.value(query.order_by(turn_matches.c.updated).limit(1)):
        if (runner := TurnRunner(call.db, call.service, id)).match.status == "waiting":
            return runner
    return None


@route("GET /turn-matches", Who.PLAYER)
def list_turn_matches(call: RouteCall) -> list[TurnMatch]:
    """All that you are in; then the latest invitations, and the latest that have ended."""
    db, me, ids = call.db, call.me.id, []
    for where in ((_IS_LIVE, turn_seats.c.joined), (_IS_LIVE, ~turn_seats.c.joined), (~_IS_LIVE,)):
        latest = _ids_of(me, ~IS_UNWANTED_SEAT, *where).order_by(turn_matches.c.updated.desc())
        ids += db.values(latest.limit(MAX_LIVE))
    return [TurnRunner(db, call.service, id, locks=False).shown(me, with_view=False) for id in ids]


@route("GET /turn-matches/{match}", Who.PLAYER)
def turn_match(call: RouteCall, match: Id) -> TurnMatch:
    return TurnRunner(call.db, call.service, match, locks=False).shown(call.me.id)


@route("POST /turn-matches/{match}/join", Who.PLAYER)
def accept(call: RouteCall, match: Id) -> TurnMatch:
    runner = _locked(call, match)
    if not (seat := runner.seat_of(call.me.id)).joined and runner.match.status == "waiting":
        _check_room(call)
        runner.join(seat.seat, call.me.id)
    return runner.shown(call.me.id)


@route("POST /turn-matches/{match}/moves", Who.PLAYER)
def move(call: RouteCall, match: Id, move: Move) -> TurnMatch:
    runner = _locked(call, match)
    runner.move(call.me.id, move.turn, move.move)
    return runner.shown(call.me.id)


@route("POST /turn-matches/{match}/resign", Who.PLAYER)
def resign(call: RouteCall, match: Id) -> None:
    """Also declines an invitation, or leaves a match that has not begun."""
    runner = _locked(call, match)
    runner.resign(runner.seat_of(call.me.id).seat)
