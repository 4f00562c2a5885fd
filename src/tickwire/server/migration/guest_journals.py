"""The journals that let each guest's reliable calls run once across a change of host."""

from typing import Any

from tickwire.game.role import RpcCall
from tickwire.game.schema.ids import NOBODY
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.store import Store
from tickwire.replication.compression import body_of
from tickwire.replication.journal import CallJournal, JournalEntry, SavedJournal
from tickwire.replication.messages import CallMessage
from tickwire.server.bots import ReservedSeat
from tickwire.server.seats import Seats
from tickwire.server.session import Session
from tickwire.transport.channels import Backlog
from tickwire.transport.closing import Cause, Disconnected

_ELECTION_SECONDS = 6.0
"""About the longest that guests go on making calls before a new host starts."""


class GuestJournals:
    """Keeps a journal for each guest who can follow the match to a new host."""

    def __init__(self, store: Store, seats: Seats) -> None:
        self.by_player: dict[int, CallJournal] = {}
        self._store, self._seats, self._restored_at = store, seats, 0

    def restore(self, journals: dict[int, SavedJournal], tick: int) -> None:
        self.by_player = {id: CallJournal(self._store, saved) for id, saved in journals.items()}
        self._restored_at = tick

    def open(self, session: Session, token: bytes) -> None:
        """`token` is empty for a client that cannot follow the match, and so needs no journal."""
        store, tick = self._store, self._store.role.tick
        journal = self.by_player.pop(session.player.id, None)
        if journal and journal.token == token:
            outage = (tick - self._restored_at) * store.schema.dt + _ELECTION_SECONDS
            session.inbox.requests.expect_resent(outage, tick)
        else:
            journal = CallJournal(store, SavedJournal(token, 0, (), 0, ())) if token else None
        session.keep_journal(journal)
        if journal:
            self.by_player[session.player.id] = journal
            journal.connect(session.connection)

    def forget_those_who_left(self) -> None:
        seated, journals = self._seats.taken, self.by_player.items()
        self.by_player = {id: each for id, each in journals if id in seated or each.is_connected}

    def keep_for_absent(self, call: RpcCall) -> bool:
        """Keep a call for the players who have yet to follow the match here.

        This is the `route_call` of a host, which sends every call to its own clients too.
        """
        (target, rpc, arguments, to, slot), store = call, self._store
        absent = [
            (seat, journal)
            for seat in self._seats.bots
            if isinstance(seat, ReservedSeat) and (to is None or seat.player in to)
            if not seat.dismissal and (journal := self.by_player.get(seat.player.id))
        ]
        if not (absent and rpc.reliable and slot == NOBODY):
            return True
        start = CallMessage.of(target, rpc, arguments).start()
        message = body_of(arguments, public=False).after(start)
        named: list[Any] = [e for e in arguments.referents if not isinstance(e, PlayerReferent)]
        hideable = [e for e in (target, *named) if store.schema.interests[store.table_of(e).index]]
        for seat, journal in absent:
            try:
                journal.add(JournalEntry(message, all(e.owner is seat.player for e in hideable)))
            except Backlog as error:
                seat.dismiss(Disconnected(Cause.BACKLOG, f"the client cannot keep up: {error}"))
        return True
