"""What goes to one client: snapshots, large values and calls."""

from typing import Any

from tickwire.game.accessors import status_of
from tickwire.game.history import ViewTime
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.store import Store
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import CallSender
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.client_interest import ClientInterest
from tickwire.replication.large_values import LargeValueSender
from tickwire.replication.prediction_digest import prediction_digest
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.replication.snapshot_sender import SnapshotSender
from tickwire.server.input_buffer import InputBuffer
from tickwire.server.rewind import Rewind
from tickwire.transport.channels import Backlog, Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection

_SOME_LOSS = 0.005


class ClientOutbox:
    """Sends one client its view of the world, and knows from its acks what it could have drawn."""

    def __init__(
        self,
        connection: Connection,
        broadcast: Broadcast,
        known: ReferenceValidator,
        inputs: InputBuffer,
    ) -> None:
        """`known` is told what the client sees. Each snapshot reports on the `inputs`."""
        store, player, index = broadcast.store, known.subject, broadcast.interest_index
        schema, seeds, slot = store.schema, store.role.seeds, slot_of(player.id)
        connection.pacer.interval = 1 / schema.send_rate
        self._connection, self._inputs, self._status = connection, inputs, status_of(player)
        self._store, self._player, self._capture = store, player, broadcast.capture
        self._id, self._own_seed, self._shared_seed = player.id, seeds[slot], seeds[EVERYONE]
        self._large = LargeValueSender(connection, schema, broadcast.meter, broadcast.backpressure)
        self.feeds = known.feeds = ClientFeeds(self._capture, index, player.id, self._large)
        self.interest = ClientInterest(index, player, self.feeds, known)
        self.calls = CallSender(connection, self.feeds, self.interest, slot)
        self._sender = SnapshotSender(schema, broadcast.scratch, self.feeds, store.game.send_budget)
        self._rewind: Rewind | None = None
        self.last_sent = 0
        """The tick of the last snapshot."""

    def acknowledge(self, parts: Any) -> None:
        for part in parts:
            self._sender.acknowledge_later(part)

    def start_afresh(self) -> None:
        self._sender.start_afresh()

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

    def rewind(self, moment: ViewTime) -> Store:
        """The world as this client drew it at that moment."""
        if self._rewind is None:
            self._capture.rewinds = True
            self._rewind = Rewind(self._store, self._player, self.feeds.packet_log.tracks)
        self._sender.take_acks()
        self.feeds.packet_log.catch_up()
        self._rewind.look(moment)
        return self._rewind

    def begin_snapshot(self, shows_world: bool) -> None:
        """Bring up to date what the client may see. The snapshot's calls are added after this."""
        self._sender.take_acks()
        if shows_world:
            self.interest.look()

    def send_reliable(self, tick: int, is_last: bool) -> None:
        """Choose what the snapshot holds, and send its large values and calls. May raise
        `Backlog`.
        """
        self.feeds.choose(self._connection.pacer.congestion.usual_loss > _SOME_LOSS)
        if self.feeds.has_fitted:
            self._large.flush()
        if self.calls.waiting:
            self.calls.flush(tick, is_last)

    def offer_snapshot(self, tick: int, slipped: int, is_standby: bool, is_last: bool) -> None:
        """A snapshot that would only wait in a stream is not made, so the next takes its place."""
        connection = self._connection
        affordable = self._sender.can_afford(connection.pacer.snapshot_rate())
        affordable = affordable and not connection.jammed
        if affordable or is_last:
            header = SnapshotHeader(tick)
            header.player, header.slipped, header.is_standby = self._id, slipped, is_standby
            header.own_seed, header.shared_seed = self._own_seed, self._shared_seed
            header.own_effects = self.calls.own_effects
            self._inputs.report(header)
            exact = len(self.feeds.own) > 0 and self._inputs.current.check != self._digest()
            self._sender.send(header, exact, self.interest.eyes, connection)
            self.last_sent = tick
        thinned = not affordable or self._sender.thinned
        self._status.thinned += thinned
        if self._capture.rewinds:
            self.feeds.packet_log.tend(thinned)

    def _digest(self) -> int:
        """The digest of what the client predicts, to compare with the one in its input."""
        by_id = {feed.source.id: feed for feed in self.feeds.own}
        states = []
        for id in sorted(by_id):
            feed = by_id[id]
            states.append((feed.source.reading.free_list.layout, self.feeds.exact(feed)))
        return prediction_digest(states)
