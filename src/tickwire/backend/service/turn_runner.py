"""One turn-based match: runs the user's rules on its stored state, and keeps the deadlines."""

import json
from collections.abc import Callable
from typing import Any

from sqlalchemy import select

from tickwire.backend.match_models import TurnMatch, TurnSeat
from tickwire.backend.result_models import Receipt
from tickwire.backend.rules import Rules
from tickwire.backend.service import turn_results
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import people
from tickwire.backend.service.problems import Problem, missing, or_404
from tickwire.backend.service.relations import unwanted_by
from tickwire.backend.service.tables import turn_matches, turn_seats
from tickwire.game.events import Refused
from tickwire.game.logs import log
from tickwire.net.game_lock import game_lock

MAX_STATE_BYTES = 1 << 20
LIVE = ("waiting", "playing")


class _Step:
    """A new state with its ranks and movers. Making one checks that the rules accept it."""

    def __init__(self, rules: Rules, state: Any, players: int) -> None:
        if state is None:
            raise TypeError("it returned no state")
        self.text = json.dumps(state, allow_nan=False, separators=(",", ":"))
        if len(self.text) > MAX_STATE_BYTES:
            raise ValueError("the state is over 1 MiB")
        ranks = rules.ranks(json.loads(self.text))
        self.ranks = None if ranks is None else [int(rank) for rank in ranks]
        if any(abs(rank) >= 2**31 for rank in self.ranks or ()):
            raise ValueError("a rank must fit in 32 bits")
        self.movers = set(rules.to_move(json.loads(self.text)) if ranks is None else ())
        if len(self.ranks or ()) != players and not set() < self.movers <= set(range(players)):
            raise ValueError("it must have a rank for each seat, or seats that are to move")
        for seat in range(players):
            json.dumps(rules.view(json.loads(self.text), seat), allow_nan=False)


def players_of(db: Transaction, id: str) -> list[str]:
    """The accounts in a match that is being played, in the order in which to lock them.

    Any step may end the match, and its result needs their locks, which come before the match's.
    """
    seated = select(turn_seats.c.account).join(turn_matches).filter_by(id=id, status="playing")
    return sorted(filter(None, db.values(seated)))


class TurnRunner:
    """Applies joins, moves, resignations and deadlines to one turn-based match."""

    def __init__(self, db: Transaction, service: Service, id: str, *, locks: bool = True) -> None:
        if locks:
            for account in players_of(db, id):
                db.lock("account", account)
            db.lock("turns", id)
        self._db, self._service, self._id = db, service, id
        self._leaving: str | None = None
        self._load()

    def _load(self) -> None:
        self.match = or_404(self._db.get(turn_matches, id=self._id), f"match {self._id} of yours")
        self.seats = self._db.find(turn_seats, turn_seats.c.seat, match_id=self._id)

    def seat_of(self, account: str) -> Row:
        for seat in self.seats:
            if seat.account == account:
                return seat
        raise missing(f"match {self._id} of yours")

    @property
    def _has_rules(self) -> bool:
        rules = self._service.rules.get(self.match.game)
        return rules is not None and rules.version >= self.match.version

    @property
    def _rules(self) -> Rules:
        game = self.match.game
        if not self._has_rules:
            raise Problem(409, "no_rules", f"this backend does not have the rules of that {game}")
        return self._service.rules[game]

    def _state(self) -> Any:
        state, version = json.loads(self.match.state), self.match.version
        return self._rules.upgrade(state, version) if version < self._rules.version else state

    def _ask(self, question: Callable[[Rules], Any]) -> Any:
        rules = self._rules
        try:
            with game_lock:
                return question(rules)
        except Refused as refusal:
            raise Problem(422, "refused", str(refusal)) from None
        except Exception as error:
            log.error("the rules of %s failed in match %s", rules.name, self._id, exc_info=error)
            raise Problem(422, "rules_failed", "the game's rules could not handle that") from None

    def shown(self, account: str, *, with_view: bool = True) -> TurnMatch:
        own, view = self.seat_of(account), None
        if with_view and self.match.state is not None and self._has_rules:
            text = self._ask(lambda rules: json.dumps(rules.view(self._state(), own.seat)))
            view = json.loads(text)
        known = people(self._db, [seat.account for seat in self.seats if seat.account])
        seats = [
            TurnSeat.model_validate(seat._asdict() | {"account": known.get(seat.account)})
            for seat in self.seats
        ]
        return TurnMatch(**self.match._asdict(), seats=seats, seat=own.seat, view=view)

    def join(self, seat: int, account: str) -> None:
        self._change_seat(seat, account=account, joined=True)
        self._load()
        if all(each.joined for each in self.seats):
            self._play(lambda rules: rules.start(len(self.seats), self._db.random), None)

    def move(self, account: str, turn: int, move: Any) -> None:
        seat = self.seat_of(account)
        if seat.deadline is None or seat.deadline <= self._db.now:
            why = "it is not your turn" if seat.deadline is None else "your time has run out"
            raise Problem(409, "not_your_turn", why)
        # Where several move at once, the others' moves do not make this one stale.
        if not seat.since <= turn <= self.match.turn:
            raise Problem(409, "stale", "the match has moved on since that view")
        random = self._db.random
        self._play(lambda rules: rules.move(self._state(), seat.seat, move, random), seat.seat)

    def _play(self, next_state: Callable[[Rules], Any], mover: int | None) -> None:
        step = self._ask(lambda rules: _Step(rules, next_state(rules), len(self.seats)))
        self._advance(step, mover)

    def resign(self, seat: int) -> None:
        if self.match.status == "waiting":
            self._withdraw(seat)
        elif self.match.status == "playing" and not self.seats[seat].resigned:
            self._change_seat(seat, resigned=True)
            self._load()
            self._forfeit(seat)

    def forget(self, account: str) -> None:
        """Resign for an account that is being deleted, to which the result must give nothing."""
        self._leaving = account
        self.resign(self.seat_of(account).seat)

    def _withdraw(self, seat: int) -> None:
        if self.match.open and sum(each.joined for each in self.seats) > 1:
            self._change_seat(seat, account=None, joined=False)
            self._load()
        else:
            self.cancel()

    def cancel(self) -> None:
        self._end("cancelled", None)

    def enforce_deadlines(self) -> None:
        for seat in range(len(self.seats)):
            if seat in self._late() and self._has_rules:
                self._forfeit(seat)

    def _late(self) -> set[int]:
        return {s.seat for s in self.seats if s.deadline is not None and s.deadline <= self._db.now}

    def _forfeit(self, seat: int) -> None:
        def played_on(rules: Rules) -> _Step | None:
            state = rules.forfeit(self._state(), seat, self._db.random)
            return None if state is None else _Step(rules, state, len(self.seats))

        try:
            step = None if all(each.resigned for each in self.seats) else self._ask(played_on)
        except Problem:
            step = None
        if step:
            self._advance(step, seat)
        else:
            lost = {seat, *self._late(), *(each.seat for each in self.seats if each.resigned)}
            self._end("ended", [1 + (each.seat in lost) for each in self.seats])

    def _advance(self, step: _Step, mover: int | None) -> None:
        db, turn, told = self._db, self.match.turn + 1, []
        values = {"turn": turn, "state": step.text, "version": self._rules.version}
        db.change(turn_matches, {"id": self._id}, status="playing", updated=db.now, **values)
        if step.ranks is not None:
            return self._end("ended", step.ranks)
        for seat in self.seats:
            if seat.seat not in step.movers:
                self._change_seat(seat.seat, deadline=None)
            elif seat.deadline is None or seat.seat == mover:
                seconds = 0 if seat.resigned else self._rules.turn_seconds
                self._change_seat(seat.seat, since=turn, deadline=db.now + seconds)
                told.append(seat.seat)
        self._tell("turn", told)
        self._tell("moved", [seat.seat for seat in self.seats if seat.seat not in (*told, mover)])
        return self._load()

    def _end(self, status: str, ranks: list[int] | None) -> None:
        self._db.change(turn_matches, {"id": self._id}, status=status, updated=self._db.now)
        for seat in self.seats:
            self._change_seat(seat.seat, deadline=None, rank=ranks and ranks[seat.seat])
        self._tell("ended", [seat.seat for seat in self.seats])
        self._load()
        if ranks and self._has_rules:
            match, seats = self.match, self.seats
            turn_results.settle(self._db, self._rules, match, seats, self._state, self._leaving)
        elif ranks:
            Receipt(counted=False, reason="no_rules").log_shortfall(self._id)

    def _change_seat(self, seat: int, **values: Any) -> None:
        self._db.change(turn_seats, {"match_id": self._id, "seat": seat}, **values)

    def _tell(self, kind: str, seats: list[int]) -> None:
        blocking = [] if self.match.state else unwanted_by(self._db, self._id)
        accounts = [
            self.seats[at].account for at in seats if self.seats[at].account not in blocking
        ]
        notify(self._db, kind, [(account, self._id) for account in accounts if account])
