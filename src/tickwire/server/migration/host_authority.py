"""Runs the game on a host that can be replaced, and keeps each guest's journal of calls."""

from collections.abc import Callable
from typing import Any

from tickwire.game.role import RpcCall
from tickwire.game.schema.ids import NOBODY
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.replication.compression import body_of
from tickwire.replication.journal import CallJournal, JournalEntry, SavedJournal
from tickwire.replication.messages import CallMessage
from tickwire.server.authority import Authority
from tickwire.server.bots import ReservedSeat
from tickwire.server.call_handlers import run_calls
from tickwire.server.session import Session
from tickwire.transport.channels import Backlog
from tickwire.transport.closing import Cause, Disconnected

_ELECTION_SECONDS = 6.0
"""About the longest that guests go on making calls before a new host starts."""


class HostAuthority(Authority):
    def __init__(self, after_sending: Callable[[], None], *arguments: Any) -> None:
        """`after_sending` is called when every call so far is in the journals."""
        self.journals: dict[int, CallJournal] = {}
        """By player id."""
        self._after_sending = after_sending
        self._inherited_at = 0
        super().__init__(*arguments)

    def inherit(self, journals: dict[int, SavedJournal]) -> None:
        self.journals = {id: CallJournal(self.store, saved) for id, saved in journals.items()}
        self._inherited_at = self.tick

    def open_journal(self, session: Session, token: bytes) -> None:
        """`token` is empty for a client that cannot follow the match, and so needs no journal."""
        journal = self.journals.pop(session.player.id, None)
        if journal and journal.token == token:
            outage = (self.tick - self._inherited_at) * self._schema.dt + _ELECTION_SECONDS
            session.requests.expect_resent(outage, self.tick)
        else:
            journal = CallJournal(self.store, SavedJournal(token, 0, (), 0, ())) if token else None
        session.keep_journal(journal)
        if journal:
            self.journals[session.player.id] = journal
            journal.connect(session.connection)

    def forget_those_who_left(self) -> None:
        self.journals = {
            id: journal
            for id, journal in self.journals.items()
            if id in self.seats.taken or journal.is_connected
        }

    def run_last_calls(self, session: Session | None, slipped: int) -> None:
        """One more tick, in which only the waiting calls of the host's own player run."""
        self.begin_tick(self.tick + 1)
        if session:
            session.requests.lift_limits()
            run_calls(self._broadcast, session)
        self._end_tick(slipped, last=True)

    def _send(self, slipped: int, last: bool) -> None:
        super()._send(slipped, last)
        self._after_sending()

    def _call_clients(self, call: RpcCall) -> None:
        super()._call_clients(call)
        target, rpc, arguments, to, slot = call
        if not rpc.reliable or slot != NOBODY:
            return
        absent = [
            seat
            for seat in self.seats.bots
            if isinstance(seat, ReservedSeat) and (to is None or seat.player in to)
        ]
        if absent:
            self._keep_for(absent, target, rpc, arguments)

    def _keep_for(
        self, absent: list[ReservedSeat], target: Any, rpc: RpcSignature, arguments: RpcArguments
    ) -> None:
        """Keep a call for players who have yet to follow the match here."""
        start = CallMessage.of(target, rpc, arguments).start()
        message = body_of(arguments, public=False).after(start)
        named: list[Any] = [
            target,
            *(e for e in arguments.referents if not isinstance(e, PlayerReferent)),
        ]
        hideable = [e for e in named if self._schema.interests[self.store.table_of(e).index]]
        for seat in absent:
            if seat.farewell or not (journal := self.journals.get(seat.player.id)):
                continue
            try:
                journal.add(
                    JournalEntry(message, all(each.owner is seat.player for each in hideable))
                )
            except Backlog as error:
                seat.farewell = Disconnected(Cause.BACKLOG, f"the client cannot keep up: {error}")
