"""The client's view, and the calls from the server that are run as its time reaches them."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.latency.scene import Scene
from tickwire.replication.messages import CallMessage
from tickwire.replication.receiver import SnapshotReceiver
from tickwire.schema.kinds import Access
from tickwire.schema.schema import Schema
from tickwire.world.guard import Guard
from tickwire.world.role import Role
from tickwire.world.store import GAME_ID
from tickwire.world.table import Table


class View(Scene):
    def __init__(self, schema: Schema, role: Role, game: Any, receiver: SnapshotReceiver) -> None:
        super().__init__(schema, role, game, Access.REFUSE, receiver.tracks)
        self._receiver = receiver

    def create(self, table: Table, id: int) -> Any:
        """An entity is one object for as long as the client knows of it."""
        replica = self._receiver.replicas[id]
        if replica.entity is None:
            replica.entity = super().create(table, id)
        else:
            self.attach(replica.entity, id)
        return replica.entity

    def recall(self, id: int) -> Any:
        """An entity that has left the view, with the last state that arrived."""
        replica = self._receiver.replicas[id]
        table = self.tables[replica.type]
        entity = self.create(table, id)
        table.load(entity, replica.layout.dequantise(replica.states[-1]))
        self.detach(entity)
        return entity


class _NotYet(Exception):
    pass


class CallQueue:
    """A call runs when the view shows its tick and every entity that it names."""

    def __init__(self, view: View, receiver: SnapshotReceiver, guard: Guard) -> None:
        self._view = view
        self._receiver = receiver
        self._guard = guard
        self._ordered: deque[CallMessage] = deque()
        self._unordered: list[CallMessage] = []
        self._tick = 0
        self._last_chance = False

    def add(self, call: CallMessage) -> None:
        if call.rpc.to == "server":
            raise Malformed(f"the server called {call.rpc.label}")
        (self._ordered if call.rpc.ordered else self._unordered).append(call)

    def run(self, time: float, *, last_chance: bool = False) -> None:
        self._last_chance = last_chance
        while self._ordered and self._attempt(self._ordered[0], time):
            self._ordered.popleft()
        self._unordered = [call for call in self._unordered if not self._attempt(call, time)]

    def _attempt(self, call: CallMessage, time: float) -> bool:
        if call.tick > time and not self._last_chance:
            return False
        self._tick = call.tick
        try:
            ready = self._prepare(call)
        except _NotYet:
            return False
        if ready:
            self._guard.run(ready)
        return True

    def _prepare(self, call: CallMessage) -> Callable[[], Any] | None:
        target = self._view.game if call.target == GAME_ID else self.entity(call.target)
        if target is None:
            return None
        if call.rpc not in target._shape.rpcs:
            raise Malformed(f"{call.rpc.label} was called on a {target._shape.name}")
        return call.rpc.unpack(call.arguments, target, self)

    def entity(self, id: int) -> Any:
        if (entity := self._view.entity(id)) is not None:
            return entity
        replica, moment = self._receiver.replicas.get(id), self._view.moment
        if replica is not None and replica.states:
            hidden = id in self._view.overrides
            if self._last_chance or hidden or (moment and replica.gone <= moment.time):
                return self._view.recall(id)
        elif self._last_chance or self._receiver.settled >= self._tick:
            return None
        raise _NotYet

    def player(self, id: int) -> Any:
        return self._view.player(id)
