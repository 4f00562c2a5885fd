"""Decides whether a client that has finished the handshake may play, and tells it why not."""

from collections import Counter

from tickwire.play.bans import BanList
from tickwire.play.seats import Seats
from tickwire.play.session import Session
from tickwire.replication.messages import Topic, begin
from tickwire.schema.schema import FINGERPRINT_BYTES, Schema
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import Arrival
from tickwire.world.guard import Guard
from tickwire.world.logs import Sparing, log


class Door:
    def __init__(self, schema: Schema, seats: Seats, bans: BanList, guard: Guard) -> None:
        self.refusals: Counter[Cause] = Counter()
        self._schema = schema
        self._seats = seats
        self._bans = bans
        self._guard = guard
        self._sparing = Sparing()

    def admit(self, arrival: Arrival) -> Session | None:
        try:
            self._vet(arrival)
            return self._seats.admit(arrival.connection, arrival.key, arrival.address[0])
        except Disconnected as refusal:
            arrival.connection.close(refusal.cause, refusal.reason)
            self.refusals[refusal.cause] += 1
            if (again := self._sparing.suffix(refusal.cause, self._guard.now)) is not None:
                log.info("refused %s: %s%s", arrival.address[0], refusal.reason, again)
            return None

    def _vet(self, arrival: Arrival) -> None:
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
            writer = begin(Topic.DESCRIPTION)
            writer.raw(self._schema.encoded)
            arrival.connection.send(writer.finish(), Delivery.ORDERED)
            raise Disconnected(Cause.VERSION, "the two ends have different versions of the game")
