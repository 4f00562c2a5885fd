"""The server's dealings with one connected client."""

from collections import deque
from collections.abc import Iterator

from tickwire.codec.buffers import Malformed, Reader
from tickwire.latency.claims import Claims
from tickwire.latency.commands import Command
from tickwire.latency.input_buffer import InputBuffer
from tickwire.latency.prediction import check_of
from tickwire.latency.rewind import Rewind
from tickwire.replication.calls import CallSender
from tickwire.replication.capture import Capture
from tickwire.replication.feeds import Feeds
from tickwire.replication.messages import CallMessage, Topic
from tickwire.replication.parcels import ParcelSender
from tickwire.replication.records import Format, Header
from tickwire.replication.sender import SnapshotSender
from tickwire.schema.ids import EVERYONE, slot_of
from tickwire.schema.inputs import Input
from tickwire.transport.channels import Backlog
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, Received
from tickwire.world.history import Moment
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
        game, schema, role = store.game, store.schema, store.role
        max_rewind = round(game.max_rewind * schema.tick_rate)
        self._store = store
        self._seeds = (role.seeds[slot_of(player.id)], role.seeds[EVERYONE])
        self._claims = Claims(schema, max_rewind, player.inputs)
        self._inputs = InputBuffer(schema, role.tick, self._claims, player.inputs)
        self._parcels = ParcelSender(connection)
        self._feeds = Feeds(schema, player.id, self._parcels, max_rewind)
        self._sender = SnapshotSender(format, self._feeds, game.send_budget / schema.send_rate)
        self.outgoing = CallSender(connection, self._feeds)
        self._rewind: Rewind | None = None
        self._rewound_for: Command | None = None
        self._last_sent = 0

    def handle(self, received: Received, time: float) -> None:
        for part in received.receipts:
            self._sender.acknowledge(part)
            self._claims.acknowledged(part.tick, time)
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

    def fixes(self) -> Iterator[tuple[Player, int, bytes]]:
        return ((self.player, each.tick, each.fixes) for each in self._inputs.take_fixes())

    @property
    def moment(self) -> Moment:
        """What the player saw when giving this tick's input, as far back as is allowed."""
        return self._claims.capped(self._inputs.current, self._last_sent)

    def seen(self) -> Store:
        if self._rewind is None:
            self._rewind = Rewind(self._store, self.player, self._feeds.tracks)
        if self._rewound_for is not self._inputs.current:
            self._rewound_for = self._inputs.current
            self._rewind.look(self.moment)
        return self._rewind

    def send(self, capture: Capture, slipped: int, *, last: bool) -> None:
        """A snapshot, the calls that go with it, and then any farewell."""
        if self.connection.ending:
            return
        try:
            self._feeds.choose(capture, self.outgoing.named)
            self._parcels.flush()
            self.outgoing.flush(capture.tick, everything=last)
        except Backlog as error:
            self.connection.abort(Cause.BACKLOG, f"the client cannot keep up: {error}")
            return
        header = Header(capture.tick)
        header.player, header.slipped = self.player.id, slipped
        header.own_seed, header.shared_seed = self._seeds
        header.own_effects = self.outgoing.own_effects
        header.report_tick, header.report_slack = self._inputs.report()
        own = sorted(self._feeds.own, key=lambda feed: feed.source.id)
        check = check_of((feed.layout, self._feeds.exact(feed)) for feed in own)
        for part in self._sender.send(header, self._inputs.current.check != check):
            self.connection.send_state(part.payload, part)
        self._last_sent = capture.tick
        if self.farewell and not self.outgoing.waiting:
            self.connection.close(self.farewell.cause, self.farewell.reason)
