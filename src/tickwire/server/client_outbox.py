"""What goes to one client: snapshots, large values and calls."""

from typing import Any

from tickwire.game.accessors import status_of
from tickwire.game.history import ViewTime
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.replication.acked_tracks import AckedTracks
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import CallSender, OutgoingCall
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.client_interest import ClientInterest
from tickwire.replication.input_commands import prediction_digest
from tickwire.replication.large_values import LargeValueSender
from tickwire.replication.near_entities import NearEntities
from tickwire.replication.snapshot_sender import SnapshotSender
from tickwire.server.client_inbox import ClientInbox
from tickwire.server.rewind import Rewind
from tickwire.transport.channels import Backlog, Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection

_SOME_LOSS = 0.005


class ClientOutbox:
    """Sends one client its view of the world, and knows from its acks what it could have drawn."""

    def __init__(self, connection: Connection, broadcast: Broadcast, inbox: ClientInbox) -> None:
        """The `inbox` is told what the client sees, and each snapshot reports on its inputs."""
        store, player, index = broadcast.store, inbox.validator.subject, broadcast.interest_index
        seeds, slot = store.role.seeds, slot_of(player.id)
        connection.pacer.interval = 1 / store.schema.send_rate
        self._connection, self._inputs, self._status = connection, inbox.inputs, status_of(player)
        self._player, self._capture = player, broadcast.capture
        self._id, self._own_seed, self._shared_seed = player.id, seeds[slot], seeds[EVERYONE]
        self._large = LargeValueSender(
            connection, broadcast.packet.blobs, broadcast.meter, broadcast.backpressure
        )
        self._leaving_values = self._large.leaving
        self.feeds = ClientFeeds(index, player.id, self._large, broadcast.due)
        inbox.validator.connect(self.feeds)
        self.interest = ClientInterest(self.feeds, inbox.validator)
        self._near = NearEntities(self.feeds, player) if index.near_grids else None
        self._status.shared = self.feeds.shared.ids
        self.calls = CallSender(connection, self.interest)
        self.snapshots = SnapshotSender(broadcast.packet, self._capture, self.feeds)
        self._replays_inputs = bool(store.game.zones)
        """After a handoff, a zone runs old inputs again, with their view times."""
        self._header = broadcast.packet.header
        self._tracks: AckedTracks | None = None
        self._rewind: Rewind | None = None
        self._rewound_for: object = None
        self._last_sent = 0
        """The tick of the last snapshot."""

    def parts(self) -> list[Any]:
        """The objects that nearly every snapshot uses, to be prefetched."""
        pacer = self._connection.pacer
        parts = [self, self.calls, self._status, self._inputs, pacer, pacer.congestion]
        parts += [pacer.estimator, *self.snapshots.parts(), *self.interest.parts()]
        return parts + self.feeds.parts()

    def prefetch(self) -> None:
        """Load the arrays that the next snapshot will use."""
        self.interest.prefetch()
        self.snapshots.prefetch()
        self.feeds.table.prefetch()

    def queued(self) -> int:
        """The bytes of reliable messages that the client has yet to get."""
        connection = self._connection
        is_aborted = connection.closed or (connection.ending and not connection.backlog)
        return 0 if is_aborted else connection.backlog + self.calls.held_bytes

    def send_message(self, message: bytes) -> None:
        """Send a reliable message that is not a call, unless the connection is ending."""
        try:
            if self._connection.ending is None:
                self._connection.send(message, Delivery.ORDERED)
        except Backlog as error:
            self.fell_behind(str(error))

    def fell_behind(self, why: str) -> None:
        self._connection.abort(Cause.BACKLOG, f"the client cannot keep up: {why}")

    def view_time(self) -> ViewTime:
        """What the player saw when giving this tick's input, as far back as is allowed."""
        return self._inputs.view_times.capped(self._inputs.current, self._last_sent)

    def rewind(self) -> Rewind | None:
        """The world as this client drew it at its `view_time`. None if that was another level, if
        it had yet to draw anything, or if it has been gone for longer than a rewind reaches.
        """
        silence = self._capture.tick - self._last_sent
        if self._connection.ending is not None and silence > self._capture.rewind_ticks:
            return None  # Its feeds are no longer kept up, so their versions may have expired.
        is_joining = self._inputs.current.moment.time < self._inputs.view_times.first_seen
        saw_old_level = self._inputs.last_drawn() < self.feeds.level_changed
        if is_joining or saw_old_level or self.interest.is_changing_level():
            return None
        if self._rewind is None:
            self._capture.expect_rewinds()
            self._rewind = Rewind(self._capture.store, self._player, self._acked_tracks())
        if self._rewound_for is not self._inputs.current:
            self._rewound_for = self._inputs.current
            self.snapshots.take_acks()
            self._acked_tracks().catch_up()
            self._rewind.look(self.view_time())
        return self._rewind

    def _acked_tracks(self) -> AckedTracks:
        if self._tracks is None:
            self._tracks = AckedTracks(self._capture, self.feeds.packet_log)
        return self._tracks

    def send_reliable(
        self, tick: int, calls: list[OutgoingCall], seat: object, shows_world: bool, is_last: bool
    ) -> None:
        """Choose what the snapshot holds, and send its large values and the calls for this `seat`.
        May raise `Backlog`.
        """
        self.snapshots.take_acks()
        if shows_world:
            self.interest.look()
            if self._near is not None:
                self._near.look()
        for call in calls:
            if seat in call.audience and (shows_world or not call.entities):
                self.calls.add(call)
        self.feeds.choose(self._connection.pacer.congestion.usual_loss > _SOME_LOSS)
        if self.feeds.filters.is_used and self._leaving_values:
            self._large.flush(tick)
        if self.calls.waiting:
            self.calls.flush(tick, is_last)

    def offer_snapshot(self, tick: int, slipped: int, is_standby: bool, is_last: bool) -> None:
        """A snapshot that would only wait in a stream is not made, so the next takes its place."""
        connection = self._connection
        affordable = self.snapshots.can_afford(connection.pacer.snapshot_rate())
        affordable = affordable and not connection.jammed
        if affordable or is_last:
            header = self._header
            header.begin(tick)
            header.player, header.slipped, header.is_standby = self._id, slipped, is_standby
            header.own_seed, header.shared_seed = self._own_seed, self._shared_seed
            header.own_effects = self.calls.own_effects
            self._inputs.report(header)
            exact = self.feeds.own.end > 0 and self._inputs.check != self._digest(tick)
            self.snapshots.send(header, exact, self.interest.observers, connection)
            self._last_sent = tick
        thinned = not affordable or self.snapshots.thinned
        self._status.thinned += thinned
        if self._capture.rewinds:
            self._acked_tracks().maintain(thinned)
        elif not self._replays_inputs:
            self.feeds.packet_log.note_drawn(self._inputs.oldest_drawn())

    def _digest(self, tick: int) -> int:
        """The digest of what the client predicts, to compare with the one in its input.

        The client hears late which shared entities it predicts, so those at rest are left out. If
        that leaves none, it is -1.
        """
        states, feeds, shared = [], self.feeds, self.feeds.shared
        for at in range(feeds.own.end):
            feed = feeds.table.rows[feeds.own.items[at]]
            captured = feeds.table.captured[feed.alias]
            is_covered = shared.is_always_sent(captured) or shared.has_moved(feed, tick)
            if is_covered and shared.is_predicted(feed, captured):
                states.append((feed.id, captured.traits.layout, feeds.exact(feed, captured)))
        states.sort()
        return prediction_digest([each[1:] for each in states]) if states else -1
