"""A client's calls to the server: checked, numbered and encoded."""

from typing import Any

from tickwire.client.call_queue import PendingCall
from tickwire.client.router import Router
from tickwire.client.view import View
from tickwire.game.events import Request
from tickwire.game.schema.signatures import RpcArguments
from tickwire.game.store import GAME_ID
from tickwire.replication.compression import body_of
from tickwire.replication.messages import CallMessage
from tickwire.replication.request_queue import MAX_UNANSWERED, MAX_UNANSWERED_BYTES
from tickwire.transport.channels import Backlog

_SMALL_CALL = 2048
"""Bytes. Smaller calls are bounded by their number alone."""


class RequestSender:
    """Sends calls, and raises `Backlog` before more are unanswered than a server would keep."""

    def __init__(self, view: View, router: Router, rpc_rate: float) -> None:
        self.last_number = 0
        self._view, self._router, self._rpc_rate = view, router, rpc_rate
        self._large: list[tuple[Request[Any], int]] = []
        """The request and the size of each large call. Some may have been answered since."""

    def send(self, message: CallMessage, arguments: RpcArguments) -> Request[Any] | None:
        view, reliable = self._view, message.rpc.reliable
        # An entity that has left the view is as good as gone, and the server would say so.
        among = arguments.among(view) if arguments.referents else arguments
        if among is None or (message.target != GAME_ID and view.entity(message.target) is None):
            what = "an entity or player that it names" if among is None else "the entity"
            return Request("refused", reason=f"{what} has gone") if reliable else None
        if reliable and self._router.unanswered >= MAX_UNANSWERED:
            raise Backlog(
                f"{MAX_UNANSWERED:,} calls are waiting for their answers. The server runs "
                f"{self._rpc_rate:g} a second from each player: see rpc_rate"
            )
        message.tick = self.last_number + 1 if reliable else 0
        data = body_of(among, public=False, reliable=reliable).after(message.start())
        if not reliable:
            self._router.home.connection.send(data, message.delivery)
            return None
        if is_large := len(data) > _SMALL_CALL:
            self._check_room_for(len(data))
        self._router.send_call(call := PendingCall(message, data, Request()))
        self.last_number += 1
        if is_large:
            self._large.append((call.request, len(data)))
        return call.request

    def _check_room_for(self, size: int) -> None:
        self._large = [each for each in self._large if each[0].status == "pending"]
        if size + sum(waiting for _, waiting in self._large) > MAX_UNANSWERED_BYTES:
            raise Backlog(
                "over 64 MiB of calls would be waiting for their answers. The server runs them no "
                "faster than it can pass them on, so try again when some have been answered"
            )
