"""Decides whether a client that has finished the handshake may play, and tells it why not."""

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

from tickwire.codec.buffers import Malformed
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.logs import LogThrottle, log
from tickwire.game.schema.schema import FINGERPRINT_BYTES, Schema
from tickwire.replication.messages import MessageType, begin
from tickwire.server.ban_list import BanList
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.handshake import FOLLOWER, PEER, TICKET
from tickwire.transport.listener import IncomingClient
from tickwire.transport.room_names import read_room
from tickwire.transport.ticket_signing import TicketVerifier

T = TypeVar("T")

IS_A_PEER = "that address is a peer: use tw.Peer"
_IS_A_SERVER = "that address is a server: use tw.connect"


class Admission(Generic[T]):
    def __init__(
        self,
        schema: Schema,
        role: bytes,
        seat: Callable[[IncomingClient], T],
        bans: BanList,
        guard: ErrorGuard,
    ) -> None:
        """`role` is what must follow the fingerprint. `seat` may raise `Disconnected`."""
        self.refusals: Counter[Cause] = Counter()
        self.verifier: TicketVerifier | None = None
        self.has_rooms = False
        self._schema = schema
        self._role, self._seat = role, seat
        self._bans = bans
        self._guard = guard
        self._log_throttle = LogThrottle()

    def admit(self, arrival: IncomingClient) -> T | None:
        try:
            self._vet(arrival)
            return (
                self._seat_by_ticket(arrival, self.verifier)
                if self.verifier
                else self._seat(arrival)
            )
        except Disconnected as refusal:
            arrival.connection.close(refusal.cause, refusal.reason)
            self.refusals[refusal.cause] += 1
            if (again := self._log_throttle.suffix(refusal.cause, self._guard.now)) is not None:
                log.info("refused %s: %s%s", arrival.address[0], refusal.reason, again)
            return None

    def _seat_by_ticket(self, arrival: IncomingClient, verifier: TicketVerifier) -> T:
        """One who finds no seat keeps their ticket."""
        shown = arrival.introduction[FINGERPRINT_BYTES:]
        claims = verifier.check(b"" if shown.startswith(FOLLOWER) else shown.removeprefix(TICKET))
        arrival.ticket = claims.ticket if claims else None
        seat = self._seat(arrival)
        if claims:
            verifier.spend(claims)
        return seat

    def _vet(self, arrival: IncomingClient) -> None:
        if arrival.refusal:
            raise Disconnected(Cause.PASSWORD, arrival.refusal)
        try:
            notice = self._bans.notice(arrival.key, arrival.address[0])
        except (OSError, ValueError) as error:
            self._guard.report(error, "looking for a ban")
            raise Disconnected(Cause.CLOSED, "the server cannot read its bans; try again") from None
        if notice:
            raise Disconnected(Cause.BANNED, notice)
        if arrival.introduction[:FINGERPRINT_BYTES] != self._schema.fingerprint:
            writer = begin(MessageType.DESCRIPTION)
            writer.raw(self._schema.encoded)
            arrival.connection.send(writer.finish(), Delivery.ORDERED)
            raise Disconnected(Cause.VERSION, "the two ends have different versions of the game")
        try:
            arrival.room, rest = read_room(arrival.introduction[FINGERPRINT_BYTES:])
        except Malformed as error:
            raise Disconnected(Cause.PROTOCOL, str(error)) from None
        arrival.introduction = self._schema.fingerprint + rest
        if arrival.room and not (self.has_rooms or self._role):
            raise Disconnected(Cause.VERSION, "this server has no rooms; it needs --rooms")
        if (rest == PEER) != (self._role == PEER):
            raise Disconnected(Cause.VERSION, IS_A_PEER if self._role else _IS_A_SERVER)
