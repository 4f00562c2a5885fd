"""The calls and replies that are on their way to one client.

A handler must find the world as it was when the call was made, or later. So a call goes out with a
snapshot, and lists the changes to its entities that the client may not have yet. An ordered one
also waits here, with all that follow it, while a long value of theirs is still being delivered.
"""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from tickwire.replication.capture import Source
from tickwire.replication.feeds import Feeds
from tickwire.replication.messages import MAX_AWAITS, CallMessage, Reply, Topic
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery
from tickwire.transport.connection import Connection
from tickwire.world.store import GAME_ID


@dataclass(slots=True)
class Outgoing:
    """One call or reply, shared by all who are sent it."""

    message: CallMessage | Reply
    entities: list[Any]
    """Those that it names."""
    sources: list[Source] = field(default_factory=list)
    captured_at: int = 0
    encoded: dict[object, bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        data = self.message.data if isinstance(self.message, Reply) else self.message.arguments
        return len(data) + BOOKKEEPING_BYTES


class CallSender:
    def __init__(self, connection: Connection, feeds: Feeds) -> None:
        self.own_effects = 0
        """How many effects the client has been sent that it may have predicted."""
        self.named: list[Source] = []
        self._connection = connection
        self._feeds = feeds
        self._new: list[tuple[Outgoing, bool]] = []
        self._held: deque[Outgoing] = deque()
        self._held_bytes = 0

    @property
    def waiting(self) -> bool:
        return bool(self._held)

    def add(self, outgoing: Outgoing, *, own_effect: bool) -> None:
        self._new.append((outgoing, own_effect))
        self.named += outgoing.sources

    def flush(self, tick: int, *, everything: bool) -> None:
        """After the feeds have chosen this tick's snapshot. May raise `Backlog`."""
        new, self._new, self.named = self._new, [], []
        for outgoing, own_effect in new:
            message = outgoing.message
            if own_effect and isinstance(message, CallMessage):
                # In order, so that a count says which have arrived; with the tick that raised it.
                self.own_effects += 1
                self._connection.send(message.encode(Topic.OWN_EFFECT), Delivery.ORDERED)
            elif isinstance(message, Reply) or message.rpc.ordered:
                self._held.append(outgoing)
                self._held_bytes += outgoing.size
            else:
                self._send(outgoing, tick)
        while self._held and (everything or self._is_ready(self._held[0])):
            self._held_bytes -= self._held[0].size
            self._send(self._held.popleft(), tick)
        if self._held_bytes > MAX_BACKLOG:
            raise Backlog("over 64 MiB of calls are waiting for a long value to arrive")

    def _ids(self, outgoing: Outgoing) -> list[int]:
        return [GAME_ID, *(source.id for source in outgoing.sources)]

    def _is_ready(self, outgoing: Outgoing) -> bool:
        return all(self._feeds.shows(id, outgoing.captured_at) for id in self._ids(outgoing))

    def _send(self, outgoing: Outgoing, tick: int) -> None:
        message = outgoing.message
        if isinstance(message, Reply):
            self._connection.send(replace(message, tick=tick).encode(), Delivery.ORDERED)
            return
        ids = dict.fromkeys(self._ids(outgoing) if message.rpc.reliable else ())
        changes = [(id, self._feeds.unacknowledged_change(id)) for id in ids]
        awaits = tuple(change for change in changes if change[1])[:MAX_AWAITS]
        if (tick, awaits) not in outgoing.encoded:
            outgoing.encoded[tick, awaits] = replace(message, tick=tick, awaits=awaits).encode()
        self._connection.send(outgoing.encoded[tick, awaits], message.delivery)
