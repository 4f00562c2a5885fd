"""The server's dealings with one connected client."""

from collections import deque

from tickwire.codec.buffers import Malformed, Reader
from tickwire.latency.input_buffer import InputBuffer
from tickwire.latency.prediction import check_of
from tickwire.latency.rewind import Rewind
from tickwire.replication.capture import Capture, Source
from tickwire.replication.feeds import Feeds
from tickwire.replication.messages import CallMessage, Topic
from tickwire.replication.parcels import ParcelSender
from tickwire.replication.records import Format, Header
from tickwire.replication.sender import SnapshotSender
from tickwire.schema.inputs import Input
from tickwire.transport.channels import Backlog
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, Received
from tickwire.world.player import Player
from tickwire.world.store import Store


class Session:
    def __init__(
        self, connection: Connection, player: Player, store: Store, format: Format
    ) -> None:
        self.connection = connection
        self.player = player
        self.calls: deque[CallMessage] = deque()
        """From the client, for the next tick."""
        self.farewell: Disconnected | None = None
        """Set to close the connection after the calls that have been made to it."""
        game, schema = store.game, store.schema
        self._store = store
        self._inputs = InputBuffer(schema, store.role.tick)
        self._max_rewind = round(game.max_rewind * schema.tick_rate)
        self._parcels = ParcelSender(connection)
        self._feeds = Feeds(schema, player.id, self._parcels, self._max_rewind)
        self._sender = SnapshotSender(format, self._feeds, game.send_budget / schema.send_rate)
        self._rewind: Rewind | None = None
        self._last_sent = 0
        self._named: list[Source] = []

    def handle(self, received: Received, time: float) -> None:
        for part in received.receipts:
            self._sender.acknowledge(part)
        try:
            for message in received.messages:
                reader = Reader(message)
                if reader.byte() != Topic.CALL:
                    raise Malformed("a client may send only calls")
                self.calls.append(CallMessage.decode(reader, self._store.schema))
            if received.state:
                self._inputs.read(received.state, time)
        except Malformed as error:
            self.connection.abort(Cause.PROTOCOL, f"the client broke the protocol: {error}")

    def controls(self, tick: int) -> Input:
        self.player.rtt = self.connection.departures.rtt
        return self._store.schema.controls.from_wire(self._inputs.take(tick).state, self._store)

    def seen(self) -> Store:
        if self._rewind is None:
            self._rewind = Rewind(self._store, self.player, self._feeds.tracks)
        command = self._inputs.current
        self._rewind.go_to(command.moment, command.tick - self._max_rewind, self._last_sent)
        return self._rewind

    def call(self, message: bytes, call: CallMessage, named: list[Source]) -> None:
        """Send a call, and have the next snapshot carry the entities that it names."""
        self._named += named
        try:
            self.connection.send(message, call.delivery)
        except Backlog as error:
            self.connection.abort(Cause.BACKLOG, f"the client cannot keep up: {error}")

    def send_snapshot(self, capture: Capture, slipped: int) -> None:
        if self.connection.ending:
            return
        self._feeds.choose(capture, self._named)
        self._named = []
        self._parcels.flush()
        header = Header(capture.tick)
        header.player, header.slipped = self.player.id, slipped
        header.report_tick, header.report_slack = self._inputs.report()
        own = sorted(self._feeds.own, key=lambda feed: feed.source.id)
        agreed = self._inputs.current.check == check_of((f.layout, f.source.exact) for f in own)
        for part in self._sender.send(header, not agreed):
            self.connection.send_state(part.payload, part)
        self._last_sent = capture.tick
