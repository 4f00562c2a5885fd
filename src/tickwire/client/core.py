"""The frame loop and the receive loop that every client runs.

A frame reads each link, predicts and draws from the home link, runs the server's calls that are
due, and transmits. Which links there are is up to the client's `Router`.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tickwire.client.client_stats import Stats
from tickwire.client.effects import EffectLog
from tickwire.client.input_sender import InputSender
from tickwire.client.request_sender import RequestSender
from tickwire.client.roles import ViewRole
from tickwire.client.router import Router
from tickwire.client.server_link import Connector, ServerLink
from tickwire.client.timeline import PAUSE_AFTER, ClientTimeline
from tickwire.client.tuning import Tuning
from tickwire.client.view import View
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Request
from tickwire.game.game import schema_of
from tickwire.game.logs import printable
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments
from tickwire.replication.compression import unpacked
from tickwire.replication.messages import CallMessage, CallReply, MessageType
from tickwire.transport.closing import HOST_LEFT, Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.room_names import decode_room
from tickwire.transport.room_requests import RoomInfo, decode_rooms


class ClientCore:
    """The state behind a `tw.Client`, and the frame that advances it."""

    def __init__(
        self,
        connector: Connector,
        router: Callable[[Connector, View], Router] = Router,
        on_error: Callable[[Exception], None] | None = None,
        lock: AbstractContextManager[None] | None = None,
    ) -> None:
        """`lock` is held while closing, and whenever reading the view runs game code."""
        schema, self.game = schema_of(connector.game), connector.game()
        self.connector, self.tuning = connector, Tuning()
        self.room_list: list[RoomInfo] | None = None
        """The answer, if this client has only asked for a list of rooms."""
        self.error: Disconnected | None = None
        self.role = ViewRole(connector.entropy(32), ErrorGuard(on_error), self._send_call)
        self._lock = lock or nullcontext()
        self.view = View(schema, self.role, self.game, self._lock)
        self.inputs = InputSender(schema, self.view)
        self.router = router(connector, self.view)
        self.calls = RequestSender(self.view, self.router, self.game.rpc_rate)
        self.timeline: ClientTimeline | None = None
        """None until the home link has brought a whole view, and again while it is replaced."""
        self._drawn = self.router.home
        """The link that the timeline last drew from."""
        self._effects = EffectLog(self.view, self.view)
        self._earlier = Stats()
        """The figures when the last timeline stopped."""
        self._differences = ""
        """How the server's game differs from ours, if it has refused us for that."""
        self._is_updating = False

    @property
    def stats(self) -> Stats:
        connection, timeline = self._drawn.connection.established, self.timeline
        if connection is None or timeline is None:
            return self._earlier
        sent, newest, dt = connection.sent_packets, self._drawn.receiver.newest, self.view.schema.dt
        earlier, (up, down) = self._earlier, self.router.traffic
        return Stats(
            rtt=sent.rtt,
            jitter=sent.jitter,
            loss_up=sent.acked.loss(),
            loss_down=connection.received_packets.seen.loss(),
            bytes_up=up,
            bytes_down=down,
            corrections=earlier.corrections + timeline.predictor.reconciler.corrections,
            lead=(timeline.predictor.tick - newest) * dt,
            interpolation_delay=(newest - timeline.moment.time) * dt,
            frames=earlier.frames + timeline.frames,
            starved_frames=earlier.starved_frames + timeline.starved_frames,
        )

    def update(self, controls: Input | None) -> None:
        if self._is_updating:
            raise UsageError("update() cannot be called from an RPC handler or from prediction")
        self.view.events = []
        if self.error is None:
            self._is_updating = True
            try:
                self._run_frame(controls)
            finally:
                self._is_updating = False
        self._raise_if_ended()

    def skip_frame(self, controls: Input | None, now: float) -> None:
        """In place of `update`, when no game code may run. The controls are kept for later."""
        self.view.events = []
        self._raise_if_ended()
        self._give(controls, now, paused=True)

    def rejoin(self) -> None:
        """Join again as the same client, even if the connection has ended."""
        self.error = None
        self.router.rejoin()
        if not self.router.home.is_whole:
            self._stop_timeline()
            self.view.clear()  # The game may be a new one, in which the ids mean other entities.

    def close(self) -> None:
        with self._lock:
            if self.error is None:
                self.error = Disconnected(Cause.CLOSED, "this client has been closed")
                self._cancel_effects()
                self.router.leave()
            if self.router.local_server:
                self.router.local_server.close(HOST_LEFT)

    def _raise_if_ended(self) -> None:
        if self.error:
            raise Disconnected(self.error.cause, self.error.reason)

    def _send_call(self, call: CallMessage, arguments: RpcArguments) -> Request[Any] | None:
        self._raise_if_ended()
        return self.calls.send(call, arguments)

    def _give(self, controls: Input | None, now: float, *, paused: bool) -> None:
        timeline = self.timeline
        moment = timeline.moment if timeline and timeline.is_game_running else None
        self.inputs.give(controls, moment, now, paused)

    def _run_frame(self, controls: Input | None) -> None:
        router = self.router
        now = self.role.guard.now = router.home.connection.transport.now()
        self._give(controls, now, paused=bool(self.timeline and self.timeline.paused))
        try:
            for link in router.links:
                self._receive(link, now)
            self.play(now)
        except Malformed as error:
            for link in router.links:
                if connection := link.connection.established:
                    connection.abort(Cause.PROTOCOL, f"the server broke the protocol: {error}")
        ending = None if self.error else router.transmit(now)
        if ending and self.error is None:  # A call's handler can close the client at any point.
            self.error = Disconnected(ending.cause, ending.reason + self._differences)
            self._cancel_effects()
            router.close(ending)
        elif self.timeline and not router.home.is_whole:
            self._stop_timeline()

    def _receive(self, link: ServerLink, now: float) -> None:
        packets = link.connection.receive(now)
        if link.connection.reopened:
            self.inputs.start_over()
        if (connection := link.connection.established) is None:
            return
        connection.note_reading(now)
        for packet in packets:
            self.read_packet(link, connection, packet, now)

    def read_packet(
        self, link: ServerLink, connection: Connection, packet: PacketContents, now: float
    ) -> None:
        link.packet_at, link.acked_input = now, max([link.acked_input, *packet.receipts])
        for message in packet.messages:
            self.read_message(link, unpacked(message))
        if not packet.state:
            return
        link.receiver.calls_may_be_late = connection.is_receiving() or link.calls.is_holding
        if (header := link.receiver.read(packet.state)) is None:
            connection.received_packets.withhold(packet.sequence)
            return
        connection.acknowledge_soon(now)
        connection.grace = self.game.grace_period
        slip = link.note_snapshot(header, now)
        if self.timeline and (link is self._drawn or link.is_home):
            self.timeline.note(header, slip, now)

    def read_message(self, link: ServerLink, reader: Reader) -> None:
        topic, schema = reader.byte(), self.view.schema
        if topic == MessageType.CALL:
            link.calls.add(CallMessage.decode(reader, schema))
        elif topic == MessageType.OWN_EFFECT:
            link.own_effects += 1
            if not self._effects.confirm(call := CallMessage.decode(reader, schema)):
                link.calls.add(call)
        elif topic in (MessageType.RESULT, MessageType.REFUSAL):
            link.calls.add(CallReply.decode(reader, refused=topic == MessageType.REFUSAL))
        elif topic == MessageType.LARGE_VALUE:
            link.receiver.large_values.read(reader)
        elif topic == MessageType.DESCRIPTION:
            self._differences = ": " + printable(schema.differences(reader.rest()))
        elif topic == MessageType.ROOM_NAME:
            self.connector.note_room(decode_room(reader.rest()))
        elif topic == MessageType.ROOM_LIST:
            self.room_list = decode_rooms(reader.rest())
        else:
            self.router.read_message(link, topic, reader)

    def play(self, now: float) -> None:
        """Predict and draw from what has been received, and run the calls that are due."""
        home = self.router.choose_home()
        is_drawn = self.timeline and home is self._drawn
        if not is_drawn and home.is_home and self.connector.knows_room:
            self._draw_from(home, now)
        if self.timeline:
            self._run_timeline(self.timeline, home, now)
        for link in self.router.links:
            is_closed = bool(link.connection.established and link.connection.established.closed)
            if self.timeline or is_closed:
                time = min(self.view.time, link.receiver.newest)
                link.calls.run(time, last_chance=is_closed or link is not home)

    def _draw_from(self, home: ServerLink, now: float) -> None:
        """Draw from this link. Zones share one clock, so the same player keeps their timeline."""
        me = self.role.player(home.receiver.player)
        if self.timeline and me is self.role.me:
            self.timeline.follow(home.receiver, now)
            self.inputs.start_over()
        else:
            self._stop_timeline()
            self.role.me, rtt = me, home.connection.handshake_rtt
            self.view.follow(home.receiver)
            self.timeline = ClientTimeline(self.view, self.inputs, self._effects, rtt, now)
        self._drawn = home

    def _run_timeline(self, timeline: ClientTimeline, home: ServerLink, now: float) -> None:
        others = [link for link in self.router.links if link is not home]
        heard = [link for link in others if link.is_whole and now - link.snapshot_at < PAUSE_AFTER]
        self.inputs.acknowledge(min([link.acked_input for link in (home, *heard)]))
        connections = [each for link in (home, *heard) if (each := link.connection.established)]
        timeline.run(now, connections, self.tuning, reconciles=home.is_home)
        for link in others:
            link.receiver.needed_from = home.receiver.needed_from
        # Cancel unconfirmed effects only when every effect that snapshots have counted has arrived.
        if home.is_home and all(k.own_effects >= k.receiver.own_effects for k in (home, *heard)):
            self._effects.cancel_before(home.receiver.newest)
        self._effects.deliver(self.view.events)

    def _stop_timeline(self) -> None:
        """The view stands still from now until a home link has brought a whole one."""
        if self.timeline:
            self._earlier, self.timeline, self.inputs = self.stats, None, self.inputs.afresh()
            self._cancel_effects()

    def _cancel_effects(self) -> None:
        self._effects.cancel_before(math.inf)
        self._effects.deliver(self.view.events)
