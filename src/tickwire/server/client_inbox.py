"""What comes from one client: its inputs and its calls."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from tickwire.codec.lanes import State
from tickwire.game.accessors import status_of, violations_of
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.messages import CallMessage
from tickwire.replication.reference_validator import ReferenceValidator
from tickwire.replication.request_queue import RequestQueue
from tickwire.server.input_buffer import InputBuffer
from tickwire.transport.connection import Connection, PacketContents

_LEAST_OUTAGE = 1.0


class ClientInbox:
    """Checks what one client sends, and holds it until the tick that uses it."""

    def __init__(
        self, connection: Connection, player: Player, broadcast: Broadcast, old: Self | None
    ) -> None:
        """`old` is the inbox of the player's last connection, whose waiting calls still run."""
        store, schema = broadcast.store, broadcast.store.schema
        if old is None:
            must_wait = partial(broadcast.backpressure.must_wait, player.id)
            rate, violation_log = store.game.rpc_rate, violations_of(player)
            self.requests: RequestQueue = RequestQueue(schema, rate, violation_log, must_wait)
            self.validator: ReferenceValidator = ReferenceValidator(broadcast.capture, player)
        else:
            self.requests, self.validator = old.requests, old.validator
            self.requests.cancel_replies()
        self.has_requests = old is not None
        self.inputs = InputBuffer(schema, store.role.tick, broadcast.capture.rewind_ticks, player)
        self._connection, self._status = connection, status_of(player)
        self._controls, self._dt = schema.controls, schema.dt
        self._acked_at = store.role.tick

    def parts(self) -> list[Any]:
        """The objects that nearly every input uses, to be prefetched."""
        return [self, self._status, *self.inputs.parts()]

    def read(self, received: PacketContents, time: float) -> None:
        """`time` is the server's, in ticks. May raise `Malformed` or `Backlog`."""
        tick = self.inputs.tick
        if (silence := (tick - self._acked_at) * self._dt) > _LEAST_OUTAGE:
            self.requests.allow_burst(silence, tick)
        for part in received.receipts:
            self._acked_at = tick
            self.inputs.view_times.acknowledged(part.tick, time)
        if received.error is not None:
            raise received.error
        if self._connection.ending is not None:
            return
        for message in received.messages:
            self.has_requests = True
            self.requests.add(message, tick)
        if received.state:
            self.inputs.read(received.state, time)

    def held(self) -> int:
        """The bytes of the player's calls that the server has not yet run."""
        return self._connection.held + (self.requests.held if self.has_requests else 0)

    def begin_tick(self, tick: int) -> bool:
        """Take this tick's input. Returns whether there are also calls or fixes to be taken."""
        self.inputs.take(tick)
        self._status.rtt = self._connection.sent_packets.rtt
        self._status.lag = (tick - self.inputs.drawn) * self._dt
        return self.has_requests or self.inputs.has_fixes

    def next_call(self) -> CallMessage | None:
        """None once this tick has had its share. May raise `Malformed`."""
        call = self.requests.next(self.inputs.tick, self._connection.ending is not None)
        self.has_requests = bool(self.requests)
        return call

    def state(self, let_go: bool) -> State:
        """This tick's input, as it is on the wire."""
        state = self.inputs.state()
        return self._controls.let_go(state) if let_go else state

    def controls(self, let_go: bool) -> Input:
        return self._controls.from_wire(self.state(let_go), self.validator)

    def holding(self) -> list[int]:
        return self._controls.holding(self.inputs.latest())

    def hold(self, values: Sequence[int]) -> None:
        self.inputs.start_from(self._controls.from_holding(values))
