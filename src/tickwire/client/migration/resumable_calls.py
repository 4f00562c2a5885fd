"""A client's calls in both directions, carried from one host to the next.

This is the client's side of `replication.journal`. Each request is kept until it is answered, and
is sent again to a new host. Each numbered message waits for its release, and runs only once.
"""

import contextlib
import math
from collections import deque
from typing import Any

from tickwire.client.call_queue import CallQueue, PendingCall
from tickwire.client.view import View
from tickwire.codec.buffers import Malformed, Reader, naturals
from tickwire.replication.compression import unpacked
from tickwire.replication.journal import MAX_SERIAL, NumberSet
from tickwire.replication.messages import CallMessage, CallReply, MessageType
from tickwire.replication.snapshot_receiver import Replica, SnapshotReceiver
from tickwire.transport.channels import Backlog, Delivery
from tickwire.transport.client_connection import ClientConnection

_PROGRESS_INTERVAL = 0.25


class ResumableCallQueue(CallQueue):
    """A call queue that a new host's can take over, with no call lost or run twice."""

    def __init__(self, view: View, receiver: SnapshotReceiver) -> None:
        super().__init__(view, receiver)
        self._done = NumberSet()
        """The serials of the messages that have run."""
        self._released: float = 0
        self._last_missed: int | None = None
        """The last serial from before this connection, once the host has said it."""
        self._unsent: deque[int] = deque()
        self._last_request = self._reported = 0
        self._report_at = -math.inf
        self._is_resuming = self._is_ending = self._is_missed = False
        self._old_entities: dict[int, Any] = {}
        self._old_replicas: dict[int, Replica] = {}
        """What earlier hosts had shown. A missed call may name an entity that has since gone."""

    def resume(self, old: "ResumableCallQueue") -> None:
        """Take over from the queue for the last host. What that had not run will be sent again."""
        self._done, self._last_request = old._done, old._last_request
        self.requests, self._unsent = old.requests, deque(old.requests)
        self._old_entities = old._old_entities | self._view.entities
        self._old_replicas = old._old_replicas | old._receiver.replicas
        self._is_resuming = True

    # Requests

    def post(self, connection: ClientConnection, call: PendingCall) -> None:
        if self._is_resuming or self._unsent:
            self._unsent.append(call.number)
        else:
            connection.send(call.data, call.message.delivery)
        self.requests[call.number], self._last_request = call, call.number

    def send(self, connection: ClientConnection, now: float) -> None:
        """Call once the view is whole, since the host refuses a call that names what is not."""
        if self._last_missed is None:
            return
        self._is_resuming = False
        self.send_requests(connection)
        if self._done.floor > self._reported and now >= self._report_at and not self._unsent:
            answered = next(iter(self.requests), self._last_request + 1) - 1
            progress = naturals(MessageType.PROGRESS, self._done.floor, answered)
            with contextlib.suppress(Backlog):
                connection.send(progress, Delivery.UNORDERED)
                self._reported, self._report_at = self._done.floor, now + _PROGRESS_INTERVAL
        if self._done.floor >= self._last_missed:
            self._old_entities, self._old_replicas = {}, {}

    def send_requests(self, connection: ClientConnection) -> None:
        """Send as many of the waiting requests as the connection has room for."""
        with contextlib.suppress(Backlog):
            while self._unsent:
                if call := self.requests.get(self._unsent[0]):
                    connection.send(call.data, call.message.delivery)
                self._unsent.popleft()

    # Numbered messages

    @property
    def is_holding(self) -> bool:
        return bool(self._ordered or self._unordered)

    def read_numbered(self, reader: Reader) -> None:
        serial = reader.below(MAX_SERIAL)
        reader = unpacked(reader.rest())
        message: CallMessage | CallReply
        if (topic := reader.byte()) == MessageType.CALL:
            message = CallMessage.decode(reader, self._view.schema)
        elif topic in (MessageType.RESULT, MessageType.REFUSAL):
            message = CallReply.decode(reader, refused=topic == MessageType.REFUSAL)
        else:
            raise Malformed(f"message {topic} cannot have a number")
        message.serial = serial
        self.add(message)

    def read_release(self, reader: Reader) -> None:
        self._released = max(self._released, reader.below(MAX_SERIAL))
        if self._last_missed is None:
            self._last_missed = last = reader.below(MAX_SERIAL)
            if max(self._done.above, default=self._done.floor) > last:
                # Our seat was given up, so this host cannot tell which of our requests have run.
                above = [each for each in self._done.above if each <= last]
                self._done = NumberSet(min(self._done.floor, last), above)
                self.abandon()

    def finish(self, *, release: bool) -> None:
        """There will be no other host, so run whatever can be run."""
        self._is_ending, self._released = True, math.inf if release else self._released
        self.run(math.inf, last_chance=True)

    def _attempt(self, call: CallMessage | CallReply, time: float, last_chance: bool) -> bool:
        if call.serial > self._released:
            return False
        self._is_missed = 0 < call.serial <= (self._last_missed or 0)
        # A numbered message that cannot run yet is not hurried, since the next host has it too.
        return super()._attempt(call, time, last_chance and (self._is_ending or not call.serial))

    def _deliver(self, call: CallMessage | CallReply) -> None:
        if not (call.serial and call.serial in self._done):
            super()._deliver(call)
            self._done.add(call.serial)

    def entity(self, id: int) -> Any:
        if (entity := super().entity(id)) is not None or not self._is_missed:
            return entity
        replica = self._old_replicas.get(id)
        if id not in self._old_entities and replica is not None and replica.last:
            entity = replica.entity
            self._old_entities[id] = self._view.recall(replica) if entity is None else entity
        return self._old_entities.get(id)
