"""A client's connection to one server, from the handshake on, over a `ClientTransport`."""

import math

from tickwire.transport import packets
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.dialer import Dialer
from tickwire.transport.handshake import ID_BYTES, MOVED, RESET
from tickwire.transport.resets import CHECK_BYTES, ResetCheck
from tickwire.transport.sleep import SleepWatch

_WAS_RESET = "the server no longer has this connection: it has restarted, or given up the seat"


class ClientConnection:
    def __init__(self, port: ClientTransport, dialer: Dialer, pad_to: int) -> None:
        self.port = port
        self.connection: Connection | None = None
        """Set when the server has been heard over it."""
        self.reopened = False
        """Whether the last `receive` found a new stream, in place of any that there was."""
        self._openings = 0
        self._reset_check, self._sleep_watch = ResetCheck(), SleepWatch()
        self._dialer = dialer
        self._pad_to = pad_to
        self._was_dropped = False
        self._failure: Disconnected | None = None
        self._closing: Disconnected | None = None
        self._early: list[tuple[bytes, Delivery]] = []
        self._early_bytes = 0

    @property
    def handshake_rtt(self) -> float:
        return self._dialer.rtt

    @property
    def server_key(self) -> bytes:
        return self._dialer.server_key

    @property
    def ending(self) -> Disconnected | None:
        return self._failure or (self.connection.ending if self.connection else None)

    @property
    def was_reset(self) -> bool:
        """Whether it ended because what answers at the server's address does not know it."""
        return self._reset_check.is_confirmed

    def be_patient(self) -> None:
        """The time until now does not count against a server that has yet to answer."""
        if not self._dialer.answered:
            self._dialer.hold()

    def send(self, message: bytes, delivery: Delivery) -> None:
        if self.connection:
            self.connection.send(message, delivery)
        elif delivery is not Delivery.UNRELIABLE:
            self._early_bytes += (size := len(message) + BOOKKEEPING_BYTES)
            if self._early_bytes > MAX_BACKLOG:
                self._early_bytes -= size
                raise Backlog("over 64 MiB of calls are waiting for the connection")
            self._early.append((message, delivery))

    def receive(self, now: float) -> list[PacketContents]:
        found = []
        self._watch_for_sleep(now)
        try:
            for datagram in self.port.receive():
                connection = self._dialer.connection
                if connection is None:
                    self._dialer.handle_packet(datagram, now)
                elif datagram[:-COOKIE_BYTES] == MOVED + connection.id.to_bytes(ID_BYTES):
                    connection.echo(datagram[-COOKIE_BYTES:], now)
                elif datagram.startswith(RESET):
                    self._reset_check.handle_reset(datagram, now)
                elif packets.connection_id(datagram) == connection.id and (
                    received := connection.handle_packet(datagram, now)
                ):
                    self.connection = connection
                    self._reset_check.note_heard()
                    found.append(received)
        except Disconnected as error:
            self._fail(error)
        if self.connection and self.was_reset:
            self.connection.expire(_WAS_RESET)
        self.reopened, self._openings = self.port.openings != self._openings, self.port.openings
        if self.reopened:
            self._dialer.ask_again()
        if self.connection and self._early:
            early, self._early = self._early, []
            for message, delivery in early:
                self.connection.send(message, delivery)
        return found

    def _watch_for_sleep(self, now: float) -> None:
        if self.connection and self._sleep_watch.has_woken(
            self.connection, now, self.port.clock_offset()
        ):
            self.port.try_anew()

    def transmit(self, now: float) -> None:
        if self._failure:
            return
        self._watch_for_sleep(now)
        if self.port.path is None and self._dialer.connection is None:
            self.be_patient()
            return
        self._dialer.server_key = self._dialer.server_key or self.port.server_key or b""
        self._dialer.on_stream = self.port.transport != "udp"
        if self.connection:
            self.connection.pad_to, self.connection.on_stream = self._pad_to, self._dialer.on_stream
            self._sleep_watch.check_deadline(self.connection, now)
            if self._reset_check.poll(now):
                self.connection.pad_to = max(self._pad_to, CHECK_BYTES)
                self.connection.acknowledge_soon(-math.inf)
            if self.connection.dropped and not self._was_dropped:
                self.port.try_anew()
            self._was_dropped = self.connection.dropped
        try:
            for datagram in (self.connection or self._dialer).poll_packets(now):
                self._reset_check.note_sent(datagram)
                self.port.send(datagram)
        except Disconnected as error:
            self._fail(error)

    def close(self, cause: Cause, reason: str) -> None:
        """Deliver what is queued, say goodbye, and close the port."""
        self._closing = Disconnected(cause, reason)
        self.port.close(self._finish)

    def hang_up(self, why: Disconnected) -> None:
        """Say goodbye once, and close the port."""
        if self.connection:
            self.connection.abort(why.cause, why.reason)
            self.transmit(self.port.now())
        self.port.close(lambda: True)

    def _finish(self) -> bool:
        now = self.port.now()
        self.receive(now)
        if self._closing and not self._early:
            self.connection = self.connection or self._dialer.connection
            if self.connection is None:
                return True
            self.connection.close(self._closing.cause, self._closing.reason)
        self.transmit(now)
        return self._failure is not None or bool(self.connection and self.connection.closed)

    def _fail(self, error: Disconnected) -> None:
        reason = f"cannot connect to {self.port.name}: {error.reason}"
        self._failure = self._failure or Disconnected(error.cause, reason)
