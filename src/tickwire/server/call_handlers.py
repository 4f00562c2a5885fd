"""Runs a client's waiting calls on the server, replies to them, and notes any violations."""

from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.game.accessors import violations_of
from tickwire.game.events import Refused
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.schema.signatures import MAX_ITEMS
from tickwire.game.store import Store
from tickwire.game.violations import Offence
from tickwire.replication import call_handling
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_handling import CallOutcome, IllegalCall, run_server_call
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallMessage, CallReply
from tickwire.server.session import Session

_EVIDENCE_BYTES = 64


def run_calls(broadcast: Broadcast, session: Session) -> None:
    while not session.dismissal and (call := session.next_call()):
        if session.inbox.requests.is_repeat(call):
            continue
        broadcast.backpressure.begin_handler(session.player.id, call.rpc, len(call.arguments))
        result, refusal = _run(broadcast.store, session, call)
        if call.tick:
            reply = CallReply(call.tick, refusal is not None)
            broadcast.add(OutgoingCall(reply, None, result, [session], subject=call.target))
        broadcast.backpressure.end_handler(call.rpc)


def _run(store: Store, session: Session, call: CallMessage) -> CallOutcome:
    player, rpc = session.player, call.rpc
    requests, validator = session.inbox.requests, session.inbox.validator
    target, arguments = store.target(call.target), Reader(call.arguments, MAX_ITEMS)

    def known_only(id: int) -> Any:
        entity = store.entity(id)
        return entity if entity is not None and validator.knows(entity) else None

    # A call that was made to an earlier host may honestly name what is hidden here.
    names: Any = FunctionResolver(known_only, store.player) if requests.may_be_resent else validator
    outcome = run_server_call(store.role, player, target, rpc, arguments, names, requests.permits)
    requests.spend_on_items(arguments.items)
    if not isinstance(error := outcome.refusal, IllegalCall):
        return outcome
    if error.offence is Offence.OWNERSHIP:
        if not requests.may_be_resent:
            validator.note_not_owner(target, f"called {rpc.name} on")
        # The true reason would tell the caller which hidden entities exist.
        gone = CallOutcome.refused(Refused(call_handling.ENTITY_GONE))
        return outcome if validator.knows(target) else gone
    evidence: dict[str, Any] = {"rpc": rpc.label}
    if error.offence is Offence.RATE:
        evidence["limit"] = rpc.rate
    elif error.offence is Offence.VALUE:
        evidence["data"] = call.arguments[:_EVIDENCE_BYTES]
    violations_of(player).note(error.offence, "refused", f"{rpc.label}: {error}", **evidence)
    return outcome
