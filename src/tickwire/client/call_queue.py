"""Calls and replies from the server. Each waits until the view shows its tick and what it names."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from tickwire.client.view import View
from tickwire.codec.buffers import Malformed
from tickwire.game.events import Request
from tickwire.game.store import GAME_ID
from tickwire.replication.call_handling import run_client_call, take_reply
from tickwire.replication.messages import CallMessage, CallReply
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.channels import BOOKKEEPING_BYTES
from tickwire.transport.client_connection import ClientConnection

NO_ANSWER = "the connection ended before the answer came"
_MOST_HELD = 256 << 20


class PendingCall(NamedTuple):
    """A reliable call that this player has made. It is kept in case it must be sent again."""

    message: CallMessage
    data: bytes
    request: Request[Any]

    @property
    def number(self) -> int:
        return self.message.tick


def refuse(calls: Iterable[PendingCall], reason: str) -> None:
    for call in calls:
        call.request.status, call.request.reason = "refused", reason


def _size(call: CallMessage | CallReply) -> int:
    data = call.data if isinstance(call, CallReply) else call.arguments
    return len(data) + BOOKKEEPING_BYTES


class _NotYet(Exception):
    """A call names an entity that the view does not show yet."""


class CallQueue:
    """Holds a server's calls and replies until each can run, and the requests that await them."""

    def __init__(self, view: View, receiver: SnapshotReceiver) -> None:
        self.requests: dict[int, PendingCall] = {}
        """By number, the calls whose replies have yet to run."""
        self._view = view
        self._receiver = receiver
        self._ordered: deque[CallMessage | CallReply] = deque()
        self._unordered: list[CallMessage | CallReply] = []
        self._tick = self._held = 0
        self._last_chance = self._is_early = False

    @property
    def is_holding(self) -> bool:
        """Whether calls wait for more than the view, so that what they name must be remembered."""
        return False

    def post(self, connection: ClientConnection, call: PendingCall) -> None:
        connection.send(call.data, call.message.delivery)
        self.requests[call.number] = call

    def add(self, call: CallMessage | CallReply) -> None:
        if isinstance(call, CallMessage) and call.rpc.to == "server":
            raise Malformed(f"the server called {call.rpc.label}")
        self._held += _size(call)
        if self._held > _MOST_HELD:
            raise Malformed("over 256 MiB of calls are waiting for their ticks")
        ordered = isinstance(call, CallReply) or call.rpc.ordered
        (self._ordered if ordered else self._unordered).append(call)

    def run(self, time: float, *, last_chance: bool = False) -> None:
        while self._ordered and self._attempt(self._ordered[0], time, last_chance):
            self._ordered.popleft()
        self._unordered = [
            call for call in self._unordered if not self._attempt(call, time, last_chance)
        ]

    def abandon(self) -> None:
        refuse(self.requests.values(), NO_ANSWER)
        self.requests.clear()

    def _attempt(self, call: CallMessage | CallReply, time: float, last_chance: bool) -> bool:
        self._is_early = call.tick > time and not last_chance
        if self._is_early and not self._may_run_early(call):
            return False
        self._tick, self._last_chance = call.tick, last_chance
        if not last_chance and not all(self._shows(*change) for change in call.awaits):
            return False
        try:
            self._deliver(call)
        except _NotYet:
            return False
        self._held -= _size(call)
        return True

    def _may_run_early(self, call: CallMessage | CallReply) -> bool:
        """An effect need not wait for the view if its entity is shared, and is drawn ahead."""
        if isinstance(call, CallReply) or not call.rpc.effect:
            return False
        return call.target in self._receiver.shared and self._is_ahead(call.target, call.tick)

    def _is_ahead(self, id: int, tick: int) -> bool:
        """Whether an entity is predicted, from the server's state at that tick or a later one."""
        return self._view.reconciled.get(id, -1) >= tick

    def _deliver(self, call: CallMessage | CallReply) -> None:
        if isinstance(call, CallMessage):
            self._call(call)
        elif pending := self.requests.get(call.number):
            take_reply(pending.request, pending.message.rpc, call, self)
            del self.requests[call.number]

    def _call(self, call: CallMessage) -> None:
        target = self._view.game if call.target == GAME_ID else self.entity(call.target)
        if target is not None:
            view = self._view
            run_client_call(view.role, view.events, target, call.rpc, call.arguments, self)

    def _shows(self, id: int, changed: int) -> bool:
        replica = self._receiver.replicas.get(id)
        if replica is None:
            return self._receiver.settled >= self._tick
        view = self._view
        if self._is_early and self._is_ahead(id, changed):
            return True
        if view.reconciled.get(id, changed) < changed:
            return False
        if replica.gone <= view.time:
            return replica.heard >= changed and view.entity(id) is None
        index = replica.find(int(view.time))
        if index < 0 or replica.ticks[index] < changed:
            return False
        # If it left between two snapshots, its last state is still drawn until the second.
        return bool(replica.states[index]) or view.entity(id) is None

    def entity(self, id: int) -> Any:
        if self._is_early and not self._is_ahead(id, self._tick):
            raise _NotYet
        if (entity := self._view.entity(id)) is not None:
            return entity
        replica, moment = self._receiver.replicas.get(id), self._view.moment
        if replica is not None and replica.last:
            hidden = id in self._view.overrides[replica.type]
            if self._last_chance or hidden or (moment and replica.gone <= moment.time):
                return self._view.recall(replica)
        elif self._last_chance or self._receiver.settled >= self._tick:
            return None
        raise _NotYet

    def player(self, id: int) -> Any:
        return self._view.player(id)
