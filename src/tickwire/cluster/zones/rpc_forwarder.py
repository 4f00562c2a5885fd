"""Calls to clients, across borders. Each player gets one from the zone that was their home on the
tick at which it was made, wherever that was.
"""

from collections import deque
from typing import Any, NamedTuple

from tickwire.cluster.zones.zone_seats import KEPT_SECONDS, ZoneSeats
from tickwire.game.handles import id_of
from tickwire.game.json_values import whole
from tickwire.game.role import RpcCall
from tickwire.game.schema.ids import NOBODY, PLAYER_SLOTS
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_handling import check_client_call
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallMessage
from tickwire.server.session import Session


class _ForwardedCall(NamedTuple):
    """A recent call to clients, with the ids of the players at whom it was aimed."""

    tick: int
    target: Any
    rpc: RpcSignature
    arguments: RpcArguments
    to: list[int] | None
    slot: int
    """For an effect, who may have predicted it, so that they do not run it again."""


class RpcForwarder:
    """Turns calls to clients into items for other zones, and delivers those that come."""

    def __init__(self, broadcast: Broadcast, seats: ZoneSeats) -> None:
        self._broadcast, self._store, self._seats = broadcast, broadcast.store, seats
        self._recent: deque[_ForwardedCall] = deque()

    def note(self, call: RpcCall) -> dict[str, Any]:
        """Remember a call that was made here. Returns the item to send to other zones."""
        target, rpc, arguments, to, slot = call
        ids = None if to is None else [player.id for player in to]
        tick = self._store.role.tick
        self._remember(_ForwardedCall(tick, target, rpc, arguments, ids, slot))
        return {
            "kind": "call",
            "tick": tick,
            "rpc": self._store.schema.rpc_numbers[type(target), rpc],
            "target": id_of(target),
            "values": [data.decode("latin-1") for _, data in arguments.values],
            "to": ids,
            "slot": slot,
        }

    def _remember(self, made: _ForwardedCall) -> None:
        self._recent.append(made)
        oldest = self._store.role.tick - self._store.schema.ticks(KEPT_SECONDS)
        while self._recent and self._recent[0].tick < oldest:
            self._recent.popleft()

    def take(self, item: dict[str, Any]) -> None:
        store, rpcs = self._store, self._store.schema.rpcs
        rpc, id = rpcs[whole(item["rpc"], 0, len(rpcs) - 1)], whole(item["target"])
        if (target := store.target(id)) is None:
            return
        check_client_call(target, rpc)
        values = zip(rpc.kinds.values(), item["values"], strict=True)
        arguments = RpcArguments([(kind, data.encode("latin-1")) for kind, data in values], [])
        if (here := arguments.among(store)) is not None:
            to = None if item["to"] is None else list(map(whole, item["to"]))
            slot = whole(item.get("slot", NOBODY), NOBODY, PLAYER_SLOTS) if rpc.effect else NOBODY
            self._remember(made := _ForwardedCall(whole(item["tick"]), target, rpc, here, to, slot))
            self._deliver(made, list(self._seats.home_periods))

    def repeat_for(self, session: Session) -> None:
        """Send a player who has just been handed to us the calls made since their handoff."""
        for made in self._recent:
            self._deliver(made, [session])

    def _deliver(self, made: _ForwardedCall, sessions: list[Session]) -> None:
        home_periods, (tick, target, rpc, arguments, to, slot) = self._seats.home_periods, made
        audience = frozenset(
            session
            for session in sessions
            if home_periods[session].since < tick <= home_periods[session].until
            and (to is None or session.player.id in to)
        )
        if audience:
            call = CallMessage.of(target, rpc, arguments)
            call.tick = self._store.role.tick
            entity = None if target is self._store.game else target
            self._broadcast.add(OutgoingCall(call, entity, arguments, audience, slot=slot))
