"""One connection's time in a seat, from when it is admitted until it has left."""

from collections.abc import Sequence
from typing import Self

from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import violations_of
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.game.violations import Offence
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.journal import CallJournal
from tickwire.replication.messages import CallMessage
from tickwire.server.client_inbox import ClientInbox
from tickwire.server.client_outbox import ClientOutbox
from tickwire.server.working_set import WorkingSet
from tickwire.transport.channels import Backlog
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.origins import origin_of

_LAST_CALLS_SECONDS = 5.0
"""How long the seat of a player who has gone is kept for the calls that they made first."""


class Session:
    """A connected client's seat: whether it is playing, dropped, on standby or leaving.

    Its `inbox` has what comes from the client, and its `outbox` what goes to it. Other modules read
    its attributes, and change them only through its methods.
    """

    def __init__(
        self, connection: Connection, player: Player, broadcast: Broadcast, old: Self | None
    ) -> None:
        """`old` is the player's session that this one replaces."""
        store, old_inbox = broadcast.store, old.inbox if old else None
        self.connection, self.player = connection, player
        self.origin = origin_of(player.address or "")
        """The network that it first came from, by which limits on one address are counted."""
        self.inbox: ClientInbox = ClientInbox(connection, player, broadcast, old_inbox)
        self.outbox: ClientOutbox = ClientOutbox(connection, broadcast, self.inbox)
        self.dismissal: Disconnected | None = None
        """Why the connection will be closed, after the calls that have been made to it."""
        self.away = not player.connected
        """Whether the game has been told that the player has dropped."""
        self.has_left = self._is_turned_away = self._is_standby = False
        self._new_violations = violations_of(player).unreported
        self._grace, self._dt, self._ended_at = store.game.grace_period, store.schema.dt, 0
        self._receiving_set, self._sending_set = WorkingSet(), WorkingSet()
        if old is not None:
            old.leave()

    def prefetch_inbox(self) -> None:
        """Load what the contents of a packet from the client will use."""
        if self._receiving_set.is_stale():
            parts = [self, self.outbox, self.outbox.snapshots]
            self._receiving_set.fill(parts + self.inbox.parts())
        self._receiving_set.prefetch()

    # The seat

    def dismiss(self, why: Disconnected) -> None:
        """Take the seat away at the next tick. Only the first reason counts."""
        self.dismissal = self.dismissal or why

    def turn_away(self) -> None:
        """`on_join` has sent the player away, so show them nothing of the world."""
        self._is_turned_away = True

    def leave(self) -> None:
        """The seat is no longer this session's, so it gets no new calls."""
        self.has_left = True

    def set_standby(self, is_standby: bool) -> None:
        """Say whether the player's home is another zone. The client learns it from snapshots."""
        self._is_standby, self.away = is_standby, not (is_standby or self.player.connected)

    def keep_journal(self, journal: CallJournal | None) -> None:
        self.inbox.requests.journal = journal
        self.outbox.calls.keep_journal(journal)

    def has_news(self) -> bool:
        """Whether the player may be leaving, or the game has something to be told."""
        leaving = self.dismissal is not None or self.connection.ending is not None
        return leaving or self.away != self.connection.dropped or len(self._new_violations) > 0

    def is_done(self) -> bool:
        """Whether the connection has ended, and its last calls have had their turn."""
        if self.connection.ending is None:
            return False
        tick = self.inbox.inputs.tick
        self._ended_at = self._ended_at or tick
        return not self.has_calls() or (tick - self._ended_at) * self._dt > _LAST_CALLS_SECONDS

    def has_calls(self) -> bool:
        """Whether any call of the player's has yet to begin, or to end."""
        return bool(self.inbox.requests or self.inbox.requests.unfinished)

    def note_absence(self) -> bool:
        """Returns whether the player has just dropped or come back."""
        if self.away == self.connection.dropped or self.connection.ending is not None:
            return False
        self.away = self.connection.dropped
        self.outbox.snapshots.start_afresh()
        return True

    # From the client

    def handle(self, received: PacketContents, time: float) -> None:
        if received.receipts:
            self.outbox.snapshots.acknowledge(received.receipts)
            self.connection.grace = self._grace  # It has played, so its seat is worth keeping.
        try:
            self.inbox.read(received, time)
        except Malformed as error:
            self._broke_protocol(error)
        except Backlog as error:
            self.sent_too_much(str(error))

    def next_call(self) -> CallMessage | None:
        try:
            return self.inbox.next_call()
        except Malformed as error:
            self._broke_protocol(error)
            return None

    def _broke_protocol(self, error: Malformed) -> None:
        self._expel(Offence.PROTOCOL, Cause.PROTOCOL, f"the client broke the protocol: {error}")

    def sent_too_much(self, why: str) -> None:
        self._expel(Offence.LIMIT, Cause.BACKLOG, f"the client sent too much: {why}")

    def _expel(self, kind: Offence, cause: Cause, reason: str) -> None:
        if not self.has_left:
            violations_of(self.player).note(kind, "kicked", reason, bytes_waiting=self.inbox.held())
            self.inbox.requests.clear()
            self.connection.abort(cause, reason)

    def controls(self) -> Input:
        """This tick's controls. Those of a player who has dropped are let go."""
        return self.inbox.controls(self.away)

    def holding(self) -> list[int]:
        return self.inbox.holding()

    def hold(self, values: Sequence[int]) -> None:
        """Start with what the player's last seat was `holding`."""
        self.inbox.hold(values)

    # To the client

    def send(self, tick: int, calls: list[OutgoingCall], slipped: int, last: bool) -> None:
        """Send a snapshot and the calls that go with it. Then close, if the seat is dismissed."""
        connection, outbox, is_leaving = self.connection, self.outbox, self.dismissal is not None
        if connection.ending is not None:
            return
        if self._sending_set.is_stale():
            self._sending_set.fill(outbox.parts())
        self._sending_set.prefetch()
        outbox.prefetch()
        try:
            outbox.send_reliable(tick, calls, self, not self._is_turned_away, last or is_leaving)
        except Backlog as error:
            outbox.fell_behind(str(error))
            return
        if not (connection.dropped or self._is_turned_away):
            outbox.offer_snapshot(tick, slipped, self._is_standby, is_leaving)
        if self.dismissal is not None:
            connection.close(self.dismissal.cause, self.dismissal.reason)


def with_news(sessions: list[Session]) -> list[Session]:
    return [session for session in sessions if session.has_news()]


def begin_tick(sessions: list[Session], tick: int) -> list[Session]:
    """Take each one's input. Returns those that also have calls or fixes to be taken."""
    return [session for session in sessions if session.inbox.begin_tick(tick)]


def add_controls(sessions: list[Session], controls: dict[Player, Input]) -> None:
    for session in sessions:
        controls[session.player] = session.inbox.controls(session.away)


def send_snapshots(
    sessions: list[Session], tick: int, calls: list[OutgoingCall], slipped: int, last: bool
) -> None:
    for session in sessions:
        session.send(tick, calls, slipped, last)
