"""Runs a client's waiting calls on the server, replies to them, and notes any violations."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.game.accessors import violations_of
from tickwire.game.events import Refused
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.schema.signatures import MAX_ITEMS
from tickwire.game.store import Store
from tickwire.game.tasks import AnyCoroutine, Work
from tickwire.game.violations import Offence
from tickwire.replication import call_handling
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_handling import CallOutcome, IllegalCall, outcome_of, run_server_call
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallMessage, CallReply
from tickwire.server.seats import Seats
from tickwire.server.session import Session

_EVIDENCE_BYTES = 64


def run_calls(broadcast: Broadcast, seats: Seats, session: Session) -> None:
    timer = broadcast.store.role.timer
    while not session.dismissal and (call := session.next_call()):
        if session.inbox.requests.is_repeat(call):
            continue
        broadcast.backpressure.begin_handler(session.player.id, call.rpc, len(call.arguments))
        before = timer.switch(call.rpc.label)
        outcome = _run(broadcast.store, session, call)
        timer.switch(before)
        if outcome.pending is None:
            _reply(broadcast, session, call, outcome)
        broadcast.backpressure.end_handler(call.rpc)
        if outcome.pending:
            _start_handler(broadcast, seats, session, call, outcome.pending)


def _reply(broadcast: Broadcast, session: Session, call: CallMessage, outcome: CallOutcome) -> None:
    if call.tick:
        reply = CallReply(call.tick, outcome.refusal is not None)
        broadcast.add(OutgoingCall(reply, None, outcome.result, [session], subject=call.target))


def _start_handler(
    broadcast: Broadcast, seats: Seats, session: Session, call: CallMessage, handler: AnyCoroutine
) -> None:
    """Run an async handler, and reply when it ends."""
    role, requests, player = broadcast.store.role, session.inbox.requests, session.player
    journal = requests.journal if call.tick else None

    @contextlib.contextmanager
    def charged_to_caller() -> Iterator[None]:
        broadcast.backpressure.begin_handler(player.id, call.rpc, len(call.arguments))
        try:
            yield
        finally:
            broadcast.backpressure.end_handler(call.rpc)

    def reply(value: Any, error: Exception | None) -> None:
        requests.unfinished -= 1
        if journal:
            journal.unfinished.discard(call.tick)
        # A client that has connected again with the same journal still waits for its answer.
        latest = seats.session_of(player)
        to = latest if latest and journal and latest.inbox.requests.journal is journal else session
        _reply(broadcast, to, call, outcome_of(role, call.rpc, value, error))

    requests.unfinished += 1
    if journal:
        journal.unfinished.add(call.tick)
    role.start_task(handler, Work(call.rpc.label, reply, player, around_step=charged_to_caller))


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
