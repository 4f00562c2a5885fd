"""Decides whether a client that has finished the handshake may play, and tells it why not."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tickwire.codec.buffers import Malformed, naturals
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.logs import LogThrottle, log
from tickwire.game.schema.schema import FINGERPRINT_BYTES, Schema
from tickwire.replication.messages import MessageType
from tickwire.server.ban_list import BanList
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.join_request import JoinIntent, JoinRequest
from tickwire.transport.listener import IncomingClient
from tickwire.transport.ticket_signing import TicketVerifier

T = TypeVar("T")

IS_A_PEER = "that address is a peer: use tw.Peer"
_IS_A_SERVER = "that address is a server: use tw.connect"


@dataclass
class Admission(Generic[T]):
    """Checks a client's password, bans, game version, hello and ticket, and then has it seated."""

    schema: Schema
    seat: Callable[[IncomingClient], T]
    """Raises `Disconnected` if there is no place for the client."""
    bans: BanList
    guard: ErrorGuard
    is_peer: bool = False
    verifier: TicketVerifier | None = None
    refusals: Counter[Cause] = field(default_factory=Counter)
    _log_throttle: LogThrottle = field(default_factory=LogThrottle)

    def admit(self, client: IncomingClient) -> T | None:
        """Returns what `seat` did, or None if the client's connection is being closed instead."""
        try:
            self._check(client)
            claims = self.verifier.check(client.request.ticket) if self.verifier else None
            client.ticket = claims.ticket if claims else None
            seated = self.seat(client)
        except Disconnected as why:
            self._refuse(client, why)
            return None
        if self.verifier and claims:  # A client that found no seat keeps its ticket.
            self.verifier.spend(claims)
        return seated

    def revoke(self, client: IncomingClient, why: Disconnected) -> None:
        """Refuse a client that was admitted, but whose worker then found that it had no seat."""
        if self.verifier and client.ticket:
            self.verifier.refund(client.request.ticket)
        self._refuse(client, why)

    def _refuse(self, client: IncomingClient, why: Disconnected) -> None:
        client.connection.close(why.cause, why.reason)
        if why.cause is not Cause.REDIRECTED:
            self.refusals[why.cause] += 1
            if (again := self._log_throttle.suffix(why.cause, self.guard.now)) is not None:
                log.info("refused %s: %s%s", client.address[0], why.reason, again)

    def _check(self, client: IncomingClient) -> None:
        if client.refusal:
            raise Disconnected(Cause.PASSWORD, client.refusal)
        try:
            notice = self.bans.notice(client.key, client.address[0])
        except (OSError, ValueError) as error:
            self.guard.report(error, "looking for a ban")
            raise Disconnected(Cause.CLOSED, "the server cannot read its bans; try again") from None
        if notice:
            raise Disconnected(Cause.BANNED, notice)
        if client.introduction[:FINGERPRINT_BYTES] != self.schema.fingerprint:
            description = naturals(MessageType.DESCRIPTION) + self.schema.encoded
            client.connection.send(description, Delivery.ORDERED)
            raise Disconnected(Cause.VERSION, "the two ends have different versions of the game")
        try:
            client.request = JoinRequest.decode(client.introduction)
        except Malformed as error:
            raise Disconnected(Cause.PROTOCOL, str(error)) from None
        if (client.request.intent is JoinIntent.PEER) != self.is_peer:
            raise Disconnected(Cause.VERSION, IS_A_PEER if self.is_peer else _IS_A_SERVER)
        try:
            if not self.is_peer:  # A peer gives its hello when it asks for a seat.
                self.schema.hello.decode(client.request.hello)
        except Malformed as error:
            raise Disconnected(Cause.PROTOCOL, str(error)) from None
