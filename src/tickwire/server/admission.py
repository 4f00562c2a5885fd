"""Decides whether a client that has finished the handshake may play, and tells it why not."""

from collections import Counter
from collections.abc import Callable, Iterator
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
from tickwire.transport.room_requests import RoomIntent
from tickwire.transport.ticket_signing import TicketVerifier
from tickwire.transport.tickets import TicketClaims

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
    waiting: dict[int, tuple[IncomingClient, TicketClaims]] = field(default_factory=dict)
    """By connection id, the clients that are left unanswered until their tickets are complete."""
    _log_throttle: LogThrottle = field(default_factory=LogThrottle)

    def admit(self, client: IncomingClient) -> T | None:
        """Returns what `seat` did. With None the client is `waiting`, or is being sent away."""
        try:
            self._check(client)
            claims = self.verifier.check(client.request.ticket) if self.verifier else None
        except Disconnected as why:
            self._refuse(client, why)
            return None
        if self.verifier and claims:
            self.verifier.spend(claims)
            client.invited_to = claims.invited_to
        return self._try_to_seat(client, claims)

    def _try_to_seat(self, client: IncomingClient, claims: TicketClaims | None) -> T | None:
        try:
            if self.verifier and claims:
                client.ticket = self.verifier.complete(claims)
                if client.ticket is None:
                    self.waiting[client.connection.id] = client, claims
                    return None
            return self.seat(client)
        except Disconnected as why:
            return self.take_back(client, why, tries_again=False)

    def admit_waiting(
        self, now: float, timeout: float
    ) -> Iterator[tuple[IncomingClient, T | None]]:
        """Try each of the `waiting` again, and give it with what `admit` would return."""
        for id in list(self.waiting):
            client, claims = self.waiting.pop(id)
            client.renew(now, timeout)
            yield client, self._try_to_seat(client, claims)

    def take_back(
        self, client: IncomingClient, why: Disconnected, *, tries_again: bool
    ) -> T | None:
        """Deal with a client that was admitted and found no seat. It keeps its ticket."""
        if tries_again:
            return self._try_to_seat(client, None)
        if self.verifier and client.request.ticket:
            self.verifier.refund(client.request.ticket)
        self._refuse(client, why)
        return None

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
            # A peer gives its hello when it asks for a seat, and a client that lists has none.
            if not (self.is_peer or client.request.room_request.intent is RoomIntent.LIST):
                self.schema.hello.decode(client.request.hello)
        except Malformed as error:
            raise Disconnected(Cause.PROTOCOL, str(error)) from None
