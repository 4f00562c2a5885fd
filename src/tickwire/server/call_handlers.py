"""Runs a player's calls on the server, if they are the player's to make."""

from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.accessors import (
    shape_of,
    violations_of,
)
from tickwire.game.events import Refused
from tickwire.game.schema.kinds import Bytes
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.schema.signatures import MAX_ITEMS, RpcArguments, RpcSignature
from tickwire.game.store import GAME_ID
from tickwire.game.text import shorten
from tickwire.game.violations import Offence
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallMessage, CallReply
from tickwire.server.session import Session
from tickwire.transport.channels import Delivery, check_size
from tickwire.transport.frame_types import MAX_REASON

_REASON = Bytes("a reason", "bytes")
_EVIDENCE_BYTES = 64
_REPLY_HEADER_BYTES = 32


class CallHandlers:
    def __init__(self, broadcast: Broadcast) -> None:
        self._broadcast = broadcast
        self._store = broadcast.store
        self._role = broadcast.store.role

    def run(self, session: Session) -> None:
        backpressure = self._broadcast.backpressure
        while not session.farewell and (call := session.next_call()):
            if not session.requests.is_repeat(call):
                backpressure.begin_handler(session.player.id, call.rpc, len(call.arguments))
                self._handle(session, call)
                backpressure.end_handler(call.rpc)

    def _handle(self, session: Session, call: CallMessage) -> None:
        self._role.caller, rpc = session.player, call.rpc
        try:
            target = self._target(session, call)
            result = rpc.pack_result(rpc.bind(target, self._values(session, call))())
            check_size(
                f"the result of {rpc.label}", result.size + _REPLY_HEADER_BYTES, Delivery.ORDERED
            )
            refused = False
        except Exception as error:
            if not isinstance(error, Refused):
                self._role.guard.report(error, rpc.label)
            # What went wrong inside the server is for its log, not for the client.
            reason = str(error) if isinstance(error, Refused) else "the server's handler failed"
            result = RpcArguments([(_REASON, shorten(reason, MAX_REASON).encode())], [])
            refused = True
        self._role.caller = None
        if call.tick:
            self._broadcast.add(
                OutgoingCall(CallReply(call.tick, refused), None, result, [session])
            )

    def _target(self, session: Session, call: CallMessage) -> Any:
        store, rpc = self._store, call.rpc
        target = store.game if call.target == GAME_ID else store.entity(call.target)
        if target is None:
            raise Refused("the entity has gone")
        if call.target != GAME_ID and target.owner is not session.player:
            if not session.requests.may_be_resent:
                session.known.overreached(target, f"called {rpc.name} on")
            # Or the reason would tell which hidden entities exist.
            visible = session.known.knows(target)
            raise Refused("the entity is not yours" if visible else "the entity has gone")
        if rpc.to != "server" or rpc not in shape_of(target).rpcs:
            raise _refusal(session, Offence.PROTOCOL, rpc, "it is not a server RPC of its target")
        if not session.requests.permits(rpc):
            why = f"over {rpc.rate:g} calls a second"
            raise _refusal(session, Offence.RATE, rpc, why, limit=rpc.rate)
        return target

    def _values(self, session: Session, call: CallMessage) -> dict[str, Any]:
        reader = Reader(call.arguments, MAX_ITEMS)
        try:
            values = call.rpc.unpack(reader, self._names(session))
        except Malformed as error:
            data = call.arguments[:_EVIDENCE_BYTES]
            raise _refusal(session, Offence.VALUE, call.rpc, str(error), data=data) from None
        finally:
            session.requests.spend_on_items(reader.items)
        if values is None:
            raise Refused("an entity or player that it names has gone")
        return values

    def _names(self, session: Session) -> Any:
        """A call that was made to an earlier host may honestly name what is hidden here."""
        if not session.requests.may_be_resent:
            return session.known

        def if_known(id: int) -> Any:
            entity = self._store.entity(id)
            return entity if entity is not None and session.known.knows(entity) else None

        return FunctionResolver(if_known, self._store.player)


def _refusal(
    session: Session, kind: Offence, rpc: RpcSignature, why: str, **evidence: Any
) -> Refused:
    violations_of(session.player).note(
        kind, "refused", f"{rpc.label}: {why}", rpc=rpc.label, **evidence
    )
    return Refused(why)
