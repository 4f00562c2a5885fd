"""Checks a call that has arrived, and runs its handler.

A server, a peer, a client and a replay all do this with the same code. Each gives its own
`IdResolver`, which decides what the ids in a call may name.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.accessors import shape_of
from tickwire.game.events import Event, Refused, Request, events_of
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.role import Role
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.schema.text_kinds import Bytes
from tickwire.game.store import GAME_ID
from tickwire.game.tasks import AnyCoroutine, CutOff
from tickwire.game.text import shorten
from tickwire.game.violations import Offence
from tickwire.replication.messages import CallReply
from tickwire.transport.channels import Delivery, check_size
from tickwire.transport.frame_types import MAX_REASON

ENTITY_GONE = "the entity has gone"
CUT_OFF = "the handler was cut off before it had finished"
_REASON = Bytes("a reason", "bytes")
_REPLY_HEADER_BYTES = 32


class IllegalCall(Refused):
    """A call that broke a rule of the engine, and so never reached its handler."""

    def __init__(self, offence: Offence, reason: str) -> None:
        super().__init__(reason)
        self.offence = offence


class CallOutcome(NamedTuple):
    """What came of a call to the server: its result, or why it was refused."""

    result: RpcArguments
    refusal: Refused | None = None
    pending: AnyCoroutine | None = None
    """The handler, if it is async. Give what it ends with to `outcome_of`."""

    @classmethod
    def refused(cls, refusal: Refused) -> "CallOutcome":
        """The reason takes the place of the result in the reply."""
        reason = shorten(str(refusal), MAX_REASON).encode()
        return cls(RpcArguments([(_REASON, reason)], []), refusal)


def run_server_call(
    role: Role,
    caller: Player | None,
    target: Any,
    rpc: RpcSignature,
    arguments: Reader,
    names: IdResolver,
    is_within_rate: Callable[[RpcSignature], bool],
) -> CallOutcome:
    """Run a player's call if it is theirs to make. `target` is None if it has gone."""
    role.caller = caller
    try:
        if target is None:
            raise Refused(ENTITY_GONE)
        if not may_call(caller, target):
            raise IllegalCall(Offence.OWNERSHIP, "the entity is not yours")
        if rpc.to != "server" or rpc not in shape_of(target).rpcs:
            raise IllegalCall(Offence.PROTOCOL, "it is not a server RPC of its target")
        if not is_within_rate(rpc):
            raise IllegalCall(Offence.RATE, f"over {rpc.rate:g} calls a second")
        result = rpc.bind(target, _values(rpc, arguments, names))()
    except Exception as error:
        return outcome_of(role, rpc, None, error)
    finally:
        role.caller = None
    if inspect.iscoroutine(result):
        return CallOutcome(RpcArguments([], []), pending=result)
    return outcome_of(role, rpc, result, None)


def outcome_of(role: Role, rpc: RpcSignature, value: Any, error: Exception | None) -> CallOutcome:
    """What to answer when a handler has returned this value, or has raised this error."""
    if error is None:
        try:
            result = rpc.pack_result(value)
            size = result.size + _REPLY_HEADER_BYTES
            check_size(f"the result of {rpc.label}", size, Delivery.ORDERED)
            return CallOutcome(result)
        except Exception as bad_result:
            error = bad_result
    if isinstance(error, Refused):
        return CallOutcome.refused(error)
    if isinstance(error, CutOff):
        return CallOutcome.refused(Refused(CUT_OFF))
    role.guard.report(error, rpc.label)  # The details are for the log, and not for the caller.
    return CallOutcome.refused(Refused("the server's handler failed"))


def may_call(player: Player | None, target: Any) -> bool:
    """Anyone may call the game's server RPCs, but only its owner may call an entity's."""
    return id_of(target) == GAME_ID or target.owner is player


def _values(rpc: RpcSignature, arguments: Reader, names: IdResolver) -> dict[str, Any]:
    try:
        values = rpc.unpack(arguments, names)
    except Malformed as error:
        raise IllegalCall(Offence.VALUE, str(error)) from None
    if values is None:
        raise Refused("an entity or player that it names has gone")
    return values


def take_reply(
    request: Request[Any], rpc: RpcSignature, reply: CallReply, names: IdResolver
) -> None:
    """Give a request its result, or the reason for its refusal."""
    if reply.refused:
        request.status, request.reason = "refused", reply.data.decode(errors="replace")
    else:
        request.result = rpc.unpack_result(Reader(reply.data), names)
        request.status = "confirmed"


def is_client_rpc(target: Any, rpc: RpcSignature) -> bool:
    return rpc.to != "server" and rpc in shape_of(target).rpcs


def check_client_call(target: Any, rpc: RpcSignature) -> None:
    if not is_client_rpc(target, rpc):
        raise Malformed(f"{rpc.label} was called on a {shape_of(target).name}")


def run_client_call(
    role: Role, events: list[Event], target: Any, rpc: RpcSignature, data: bytes, names: IdResolver
) -> None:
    """Run a call on a view and add to its `events`, unless something that it needs has gone."""
    check_client_call(target, rpc)
    if (values := rpc.unpack(Reader(data), names)) is not None:
        events += events_of(rpc, target, values)
        role.guard.run(rpc.bind(target, values))
