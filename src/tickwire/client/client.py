"""`tw.Client`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

from tickwire.client.call_queue import CallQueue
from tickwire.client.client_stats import Stats
from tickwire.client.effects import EffectLog
from tickwire.client.input_sender import InputSender
from tickwire.client.roles import ViewRole
from tickwire.client.timeline import ClientTimeline
from tickwire.client.tuning import Tuning
from tickwire.client.view import View
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.entity import Entity
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Event, Misprediction, Request
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import printable
from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments
from tickwire.game.store import GAME_ID
from tickwire.game.world import World
from tickwire.replication.compression import body_of, unpacked
from tickwire.replication.messages import CallMessage, CallReply, MessageType
from tickwire.replication.request_queue import MAX_UNANSWERED, MAX_UNANSWERED_BYTES
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.channels import Backlog
from tickwire.transport.client_connection import ClientConnection
from tickwire.transport.client_transports import ClientTransport, Path
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.dialer import Dialer
from tickwire.transport.handshake import Entropy, Suite
from tickwire.transport.join_request import JoinIntent, JoinRequest
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import SignedTicket

G = TypeVar("G", bound=Game)

_SMALL_CALL = 2048
"""Bytes. Smaller calls are bounded by their number alone."""


class Client(Generic[G]):
    """A player's end of a game. Made by `tw.connect`, `tw.host` or `Simulation.join`."""

    _CALL_QUEUE = CallQueue
    _VIEW = View
    server: Any = None
    """The `tw.Server` in this process, if this player is the host."""

    def __init__(
        self,
        game: type[G],
        port: ClientTransport,
        entropy: Entropy,
        suite: Suite,
        server_key: bytes | None,
        password: str | None,
        on_error: Callable[[Exception], None] | None = None,
        ticket: SignedTicket | None = None,
        room: str = "",
    ) -> None:
        self._schema = schema = schema_of(game)
        self.game: G = game()
        """This client's copy: read its fields, and call its server RPCs."""
        self.tuning = Tuning()
        self.error: Disconnected | None = None
        """Why the connection ended, once it has."""
        shown = (ticket.encode(), b"") if ticket else (b"", self._introduce(entropy))
        self._introduction = JoinRequest(schema.fingerprint, JoinIntent.JOIN, room, *shown).encode()
        self._dialer: Callable[[bytes, bytes | None], Dialer] = lambda said, key: Dialer(
            entropy, suite, said, password, key, game.connection_timeout
        )
        self._guard = ErrorGuard(on_error)
        self._role = ViewRole(entropy(32), self._guard, self._send_call)
        self._view = self._VIEW(schema, self._role, self.game, SnapshotReceiver(schema))
        self._inputs = InputSender(schema, self._view)
        self._requests = 0
        self._large_requests: list[tuple[Request[Any], int]] = []
        """With their sizes. Some have been answered since."""
        self._earlier = Stats()
        """From its connections to other servers."""
        self._differences = ""
        self._updating = False
        self._dial(port, server_key)

    def _introduce(self, entropy: Entropy) -> bytes:
        """What a client with no ticket says of itself in each handshake."""
        return b""

    def _dial(self, port: ClientTransport, server_key: bytes | None) -> None:
        """Make all that belongs to one connection."""
        self._line = ClientConnection(
            port, self._dialer(self._introduction, server_key), self.game.pad_to
        )
        self._receiver = SnapshotReceiver(self._schema)
        self._calls = self._CALL_QUEUE(self._view, self._receiver)
        self._effects = EffectLog(self._view)
        self._inputs = self._inputs.afresh()
        self._timeline: ClientTimeline | None = None
        self._first_tick = self._slipped = 0

    def _redial(self, port: ClientTransport, server_key: bytes) -> None:
        """The view stays as it is until the other server has sent its own."""
        self._cancel_effects()
        self._earlier = self.stats
        self._dial(port, server_key)

    @property
    def view(self) -> World:
        """What to draw: your own entities predicted, and the others interpolated."""
        return self._view.world

    @property
    def events(self) -> Sequence[Event]:
        """What happened in the view during the last `update`."""
        return self._view.events

    @property
    def mispredictions(self) -> Sequence[Misprediction]:
        """One for each of the last hundred corrections."""
        return tuple(self._timeline.predictor.reconciler.reports) if self._timeline else ()

    @property
    def player(self) -> Player | None:
        """None until connected."""
        return self._role.me

    @property
    def host(self) -> Player | None:
        """Who hosts the match, if that is this player or the game has `host_migration`."""
        return self.player if self.server else None

    @property
    def connected(self) -> bool:
        """True once all that the player can see has arrived, and while the server is heard."""
        return self._timeline is not None and self.error is None and not self.reconnecting

    @property
    def reconnecting(self) -> bool:
        """True while the server is silent but still keeps the seat. Go on calling `update`."""
        connection = self._line.connection
        return connection is not None and connection.dropped and self.error is None

    @property
    def transport(self) -> TransportName:
        """What carries the connection. With a bare address, that is settled once it is made."""
        return self._line.port.transport

    @property
    def path(self) -> Path | None:
        """With a join code it may change during play, and is None until there is one."""
        return self._line.port.path

    @property
    def stats(self) -> Stats:
        connection, timeline = self._line.connection, self._timeline
        if connection is None or timeline is None:
            return self._earlier
        sent_packets, newest, dt = connection.sent_packets, self._receiver.newest, self._schema.dt
        earlier, (up, down) = self._earlier, self._traffic(connection)
        return Stats(
            rtt=sent_packets.rtt,
            jitter=sent_packets.jitter,
            loss_up=sent_packets.acked.loss(),
            loss_down=connection.received_packets.seen.loss(),
            bytes_up=earlier.bytes_up + up,
            bytes_down=earlier.bytes_down + down,
            corrections=earlier.corrections + timeline.predictor.reconciler.corrections,
            lead=(timeline.predictor.tick - newest) * dt,
            interpolation_delay=(newest - timeline.moment.time) * dt,
            frames=earlier.frames + timeline.frames,
            starved_frames=earlier.starved_frames + timeline.starved_frames,
        )

    def _traffic(self, connection: Connection) -> tuple[int, int]:
        return connection.bytes_sent, connection.bytes_received

    def predicts(self, entity: Entity) -> bool:
        """Whether this entity of the view is drawn ahead of the server, and not behind it."""
        return self._timeline is not None and entity.id in self._timeline.predictor.world.predicted

    def update(self, controls: Input | None = None) -> None:
        """Call once a frame. None keeps the held values, with no presses.

        Never blocks. Raises `Disconnected`, each time, once connecting has failed or the
        connection has ended.
        """
        if self._updating:
            raise UsageError("update() cannot be called from an RPC handler or from prediction")
        self._view.events = []
        if self.error is None:
            self._updating = True
            try:
                self._run_frame(controls)
            finally:
                self._updating = False
        if self.error:
            raise Disconnected(self.error.cause, self.error.reason)

    def close(self) -> None:
        """Leave. Waits up to a second for calls that are on their way to arrive."""
        if self.error is None:
            self.error = Disconnected(Cause.CLOSED, "this client has been closed")
            self._abandon()
            self._line.close(Cause.CLOSED, "the player left")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _skip_frame(self, controls: Input | None, now: float) -> None:
        """In place of `update`, when no game code may run. The controls are kept for later."""
        self._view.events = []
        if self.error:
            raise Disconnected(self.error.cause, self.error.reason)
        self._give(controls, now, paused=True)

    def _give(self, controls: Input | None, now: float, *, paused: bool) -> None:
        if controls is not None:
            moment = self._timeline.moment if self._timeline else None
            self._inputs.give(controls, moment, now, paused)

    def _run_frame(self, controls: Input | None) -> None:
        line, timeline = self._line, self._timeline
        now = self._guard.now = line.port.now()
        self._give(controls, now, paused=bool(timeline and timeline.paused))
        arrived = line.receive(now)
        if line.reopened:
            self._inputs.start_over()
        if connection := line.connection:
            connection.note_reading(now)
            try:
                for received in arrived:
                    self._handle(received, connection, now)
                self._play(connection, now)
            except Malformed as error:
                connection.abort(Cause.PROTOCOL, f"the server broke the protocol: {error}")
        if self.error is None:
            line.transmit(now)
            if ending := line.ending:
                self._end(ending)

    def _end(self, ending: Disconnected) -> None:
        self.error = Disconnected(ending.cause, ending.reason + self._differences)
        self._abandon()
        self._line.close(ending.cause, ending.reason)

    def _handle(self, received: PacketContents, connection: Connection, now: float) -> None:
        for tick in received.receipts:
            self._inputs.acknowledge(tick)
        for message in received.messages:
            self._handle_message(unpacked(message), self._calls, self._receiver)
        if not received.state:
            return
        self._receiver.calls_may_be_late = connection.is_receiving() or self._calls.is_holding
        header = self._receiver.read(received.state)
        if header is None:
            connection.received_packets.withhold(received.sequence)
            return
        connection.acknowledge_soon(now)
        self._first_tick = min(self._first_tick or header.tick, header.tick)
        slip = max(header.slipped - self._slipped, 0)
        self._slipped += slip
        connection.grace = self.game.grace_period
        if self._timeline:
            self._timeline.note(header, slip, now)

    def _handle_message(self, reader: Reader, calls: CallQueue, receiver: SnapshotReceiver) -> None:
        topic = reader.byte()
        if topic == MessageType.CALL:
            calls.add(CallMessage.decode(reader, self._schema))
        elif topic == MessageType.OWN_EFFECT:
            if not self._effects.confirm(call := CallMessage.decode(reader, self._schema)):
                calls.add(call)
        elif topic in (MessageType.RESULT, MessageType.REFUSAL):
            calls.add(CallReply.decode(reader, refused=topic == MessageType.REFUSAL))
        elif topic == MessageType.LARGE_VALUE:
            receiver.large_values.read(reader)
        elif topic == MessageType.DESCRIPTION:
            self._differences = ": " + printable(self._schema.differences(reader.rest()))
        else:
            self._handle_other(topic, reader)

    def _handle_other(self, topic: int, reader: Reader) -> None:
        raise Malformed(f"unknown message {topic}")

    def _play(self, connection: Connection, now: float) -> None:
        receiver = self._receiver
        whole = GAME_ID in receiver.replicas and receiver.settled >= self._first_tick
        if self._timeline is None and whole:
            self._role.me = self._role.player(receiver.player)
            self._view.follow(receiver)
            rtt = self._line.handshake_rtt
            self._timeline = ClientTimeline(
                self._view, self._role, receiver, self._inputs, self._effects, rtt, now
            )
        if self._timeline:
            self._timeline.run(now, connection, self.tuning)
            self._effects.cancel_before(receiver.newest, receiver.own_effects)
            self._effects.deliver()
        if self._timeline or connection.closed:
            self._calls.run(min(self._view.time, receiver.newest), last_chance=connection.closed)

    def _abandon(self) -> None:
        """Nothing more will be heard, so settle all that is waiting for the server's word."""
        self._calls.abandon()
        self._cancel_effects()

    def _cancel_effects(self) -> None:
        self._effects.cancel_before(math.inf, 0)
        self._effects.deliver()

    def _send_call(self, call: CallMessage, arguments: RpcArguments) -> Request[Any] | None:
        if self.error:
            raise Disconnected(self.error.cause, self.error.reason)
        # An entity that has left the view is as good as gone, and the server would say so.
        among = arguments.among(self._view) if arguments.referents else arguments
        if among is None or (call.target != GAME_ID and self._view.entity(call.target) is None):
            what = "an entity or player that it names" if among is None else "the entity"
            return Request("refused", reason=f"{what} has gone") if call.rpc.reliable else None
        if call.rpc.reliable and self._unanswered() >= MAX_UNANSWERED:
            raise Backlog(
                f"{MAX_UNANSWERED:,} calls are waiting for their answers. The server runs "
                f"{self.game.rpc_rate:g} a second from each player: see rpc_rate"
            )
        call.tick = self._requests + 1 if call.rpc.reliable else 0
        data = body_of(among, public=False, reliable=call.rpc.reliable).after(call.start())
        is_large = len(data) > _SMALL_CALL
        if is_large:
            self._check_room_for(len(data))
        request = self._post(call, data)
        self._requests += call.rpc.reliable
        if request and is_large:
            self._large_requests.append((request, len(data)))
        return request

    def _check_room_for(self, size: int) -> None:
        self._large_requests = [e for e in self._large_requests if e[0].status == "pending"]
        if size + sum(size for _, size in self._large_requests) > MAX_UNANSWERED_BYTES:
            raise Backlog(
                "over 64 MiB of calls would be waiting for their answers. The server runs them no "
                "faster than it can pass them on, so try again when some have been answered"
            )

    def _unanswered(self) -> int:
        return self._calls.unanswered

    def _post(self, call: CallMessage, data: bytes) -> Request[Any] | None:
        self._line.send(data, call.delivery)
        if not call.rpc.reliable:
            return None
        request: Request[Any] = Request()
        self._calls.expect(call.tick, call.rpc, request)
        return request
