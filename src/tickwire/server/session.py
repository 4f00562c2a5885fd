"""The server's dealings with one connected client."""

from functools import partial

from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import (
    status_of,
    violations_of,
)
from tickwire.game.history import ViewTime
from tickwire.game.player import Player
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.schema.inputs import Input
from tickwire.game.store import Store
from tickwire.game.violations import Offence
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import CallSender, OutgoingCall
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.client_interest import ClientInterest
from tickwire.replication.input_commands import InputCommand
from tickwire.replication.journal import CallJournal
from tickwire.replication.large_values import LargeValueSender
from tickwire.replication.messages import CallMessage
from tickwire.replication.prediction_digest import prediction_digest
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.replication.request_queue import RequestQueue
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.replication.snapshot_sender import SnapshotSender
from tickwire.server.input_buffer import InputBuffer
from tickwire.server.rewind import Rewind
from tickwire.server.view_time_validator import ViewTimeValidator
from tickwire.transport.channels import Backlog, Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents

_SOME_LOSS = 0.005
_LEAST_OUTAGE = 1.0
_LAST_CALLS_SECONDS = 5.0
"""How long the seat of one who has gone is kept for the calls that they made first."""


class Session:
    def __init__(
        self,
        connection: Connection,
        origin: str,
        player: Player,
        broadcast: Broadcast,
        old: "Session | None",
    ) -> None:
        """`old` is the player's session that this one replaces."""
        store = self._store = broadcast.store
        game, schema, role, slot = store.game, store.schema, store.role, slot_of(player.id)
        self.connection = connection
        self.origin = origin
        self.player = player
        must_wait = partial(broadcast.backpressure.must_wait, player.id)
        self.requests: RequestQueue = RequestQueue(
            schema, game.rpc_rate, violations_of(player), must_wait
        )
        self.known: ReferenceValidator = ReferenceValidator(store, broadcast.capture, player)
        self.farewell: Disconnected | None = None
        """Set to close the connection after the calls that have been made to it."""
        self.has_requests = self.has_left = False
        self.is_turned_away = False
        """Whether `on_join` sent the player away, so that they are shown nothing of the world."""
        self.is_standby = False
        """Whether the player's home is another zone, so that their inputs and calls do not run."""
        self.away: bool = False
        """Whether the game has been told that the player has dropped."""
        if old is not None:
            self._succeed(old)
        self._untold = violations_of(player).untold
        self._grace, self._dt = game.grace_period, schema.dt
        connection.pacer.interval = 1 / schema.send_rate
        self._id, self._own_seed = player.id, role.seeds[slot]
        self._status = status_of(player)
        self._capture = broadcast.capture
        self._shared_seed = role.seeds[EVERYONE]
        self._claims = ViewTimeValidator(schema, broadcast.capture.rewind_ticks, player)
        self.inputs = InputBuffer(schema, role.tick, self._claims, player)
        self._large_values = LargeValueSender(
            connection, schema, broadcast.meter, broadcast.backpressure
        )
        self.feeds = ClientFeeds(
            broadcast.capture, broadcast.interest_index, player.id, self._large_values
        )
        self._sight = ClientInterest(broadcast.interest_index, player, self.feeds, self.known)
        self.known.feeds = self.feeds
        self._sender = SnapshotSender(schema, broadcast.scratch, self.feeds, game.send_budget)
        self._outgoing = CallSender(connection, self.feeds, self._sight, slot)
        self._rewind: Rewind | None = None
        self._rewound_for: InputCommand | None = None
        self._last_sent = self._ended_at = 0
        self._acked_at = role.tick

    def _succeed(self, old: "Session") -> None:
        self.requests, self.known, self.away = old.requests, old.known, old.away
        self.requests.orphan()
        old.has_left = True
        self.has_requests = True
        for id in old.feeds.by_id:
            if old.feeds.holds(id):
                self.known.lost_sight.note(id, self._store.role.tick)

    def keep_journal(self, journal: CallJournal | None) -> None:
        self.requests.journal = journal
        self._outgoing.keep_journal(journal)

    def handle(self, received: PacketContents, time: float) -> None:
        tick = self.inputs.current.tick
        if (silence := (tick - self._acked_at) * self._dt) > _LEAST_OUTAGE:
            self.requests.excuse(silence, tick)
        for part in received.receipts:
            self._acked_at = tick
            self._sender.acknowledge_later(part)
            self._claims.acknowledged(part.tick, time)
            self.connection.grace = self._grace  # it has played, so its seat is worth keeping
        if received.error is not None:
            self._broke_protocol(received.error)
        if self.connection.ending is not None:
            return
        try:
            for message in received.messages:
                self.has_requests = True
                self.requests.add(message, tick)
            if received.state:
                self.inputs.read(received.state, time)
        except Malformed as error:
            self._broke_protocol(error)
        except Backlog as error:
            self.sent_too_much(str(error))

    def _broke_protocol(self, error: Malformed) -> None:
        self._expel(Offence.PROTOCOL, Cause.PROTOCOL, f"the client broke the protocol: {error}")

    def sent_too_much(self, why: str) -> None:
        self._expel(Offence.LIMIT, Cause.BACKLOG, f"the client sent too much: {why}")

    def _expel(self, kind: Offence, cause: Cause, reason: str) -> None:
        if self.has_left:
            return
        waiting = self.held()
        violations_of(self.player).note(kind, "kicked", reason, bytes_waiting=waiting)
        self.requests.clear()
        self.connection.abort(cause, reason)

    def held(self) -> int:
        """The bytes of the player's calls that the server has not yet run."""
        return self.connection.held + (self.requests.held if self.has_requests else 0)

    def queued(self) -> int:
        """The bytes of reliable messages that the client has yet to get."""
        is_aborted = self.connection.closed or (
            self.connection.ending and not self.connection.backlog
        )
        return 0 if is_aborted else self.connection.backlog + self._outgoing.held_bytes

    def send_message(self, message: bytes) -> None:
        """Send a reliable message that is not a call, unless the connection is ending."""
        try:
            if self.connection.ending is None:
                self.connection.send(message, Delivery.ORDERED)
        except Backlog as error:
            self.fell_behind(str(error))

    def fell_behind(self, why: str) -> None:
        self.connection.abort(Cause.BACKLOG, f"the client cannot keep up: {why}")

    def next_call(self) -> CallMessage | None:
        call = None
        try:
            call = self.requests.next(self.inputs.current.tick, self.connection.ending is not None)
        except Malformed as error:
            self._broke_protocol(error)
        self.has_requests = bool(self.requests)
        return call

    def begin_tick(self, tick: int) -> bool:
        """Returns whether there are calls or fixes to be taken."""
        command = self.inputs.take(tick)
        self._status.rtt = self.connection.sent_packets.rtt
        self._status.lag = (tick - command.moment.time) * self._dt
        return self.has_requests or self.inputs.has_fixes

    def has_news(self) -> bool:
        """Whether the player may be leaving, or the game has something to be told."""
        leaving = self.farewell is not None or self.connection.ending is not None
        return leaving or self.away != self.connection.dropped or len(self._untold) > 0

    def is_done(self) -> bool:
        """Whether the connection has ended, and its last calls have had their turn."""
        if self.connection.ending is None:
            return False
        tick = self.inputs.current.tick
        self._ended_at = self._ended_at or tick
        return not self.requests or (tick - self._ended_at) * self._dt > _LAST_CALLS_SECONDS

    def note_absence(self) -> bool:
        """Returns whether the player has just dropped or come back."""
        if self.away == self.connection.dropped or self.connection.ending is not None:
            return False
        self.away = self.connection.dropped
        self._sender.start_afresh()
        return True

    def whereabouts(self) -> float:
        return self._sight.whereabouts()

    def controls(self) -> Input:
        shape = self._store.schema.controls
        state = self.inputs.current.state
        controls: Input = shape.from_wire(shape.let_go(state) if self.away else state, self.known)
        return controls

    @property
    def moment(self) -> ViewTime:
        """What the player saw when giving this tick's input, as far back as is allowed."""
        return self._claims.capped(self.inputs.current, self._last_sent)

    def seen(self) -> Store:
        if self._rewind is None:
            self._capture.rewinds = True
            self._rewind = Rewind(self._store, self.player, self.feeds.packet_log.tracks)
        if self._rewound_for is not self.inputs.current:
            self._rewound_for = self.inputs.current
            self._sender.take_acks()
            self.feeds.packet_log.catch_up()
            self._rewind.look(self.moment)
        return self._rewind

    def send(self, tick: int, calls: list[OutgoingCall], slipped: int, last: bool) -> None:
        """A snapshot, the calls that go with it, and then any farewell."""
        connection = self.connection
        if connection.ending is not None:
            return
        try:
            self._sender.take_acks()
            if not self.is_turned_away:
                self._sight.look()
            for call in calls:
                if self in call.audience and not (self.is_turned_away and call.entities):
                    self._outgoing.add(call)
            self.feeds.choose(connection.pacer.congestion.usual_loss > _SOME_LOSS)
            if self.feeds.has_fitted:
                self._large_values.flush()
            if self._outgoing.waiting:
                self._outgoing.flush(tick, last or self.farewell is not None)
        except Backlog as error:
            self.fell_behind(str(error))
            return
        if not (connection.dropped or self.is_turned_away):
            self._offer_snapshot(tick, slipped)
        if self.farewell is not None:
            connection.close(self.farewell.cause, self.farewell.reason)

    def _offer_snapshot(self, tick: int, slipped: int) -> None:
        """One that would only wait in a stream is not made, so a newer one takes its place."""
        affordable = self._sender.can_afford(self.connection.pacer.snapshot_rate())
        affordable = affordable and not self.connection.jammed
        if affordable or self.farewell is not None:
            self._send_snapshot(tick, slipped)
        thinned = not affordable or self._sender.thinned
        self._status.thinned += thinned
        if self._capture.rewinds:
            self.feeds.packet_log.tend(thinned)

    def _send_snapshot(self, tick: int, slipped: int) -> None:
        header = SnapshotHeader(tick)
        header.player, header.slipped, header.is_standby = self._id, slipped, self.is_standby
        header.own_seed, header.shared_seed = self._own_seed, self._shared_seed
        header.own_effects = self._outgoing.own_effects
        self.inputs.report(header)
        exact = len(self.feeds.own) > 0 and self.inputs.current.check != self._check()
        self._sender.send(header, exact, self._sight.eyes, self.connection)
        self._last_sent = tick

    def _check(self) -> int:
        by_id = {feed.source.id: feed for feed in self.feeds.own}
        states = []
        for id in sorted(by_id):
            feed = by_id[id]
            states.append((feed.source.reading.free_list.layout, self.feeds.exact(feed)))
        return prediction_digest(states)
