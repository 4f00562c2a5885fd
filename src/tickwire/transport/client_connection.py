"""A client's connection to one server, from the handshake on, over a `ClientTransport`."""

import math

from tickwire.transport import packets
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.handshake import ID_BYTES, MOVED, RESET, WAIT
from tickwire.transport.resets import CHECK_BYTES, ResetCheck
from tickwire.transport.sleep import LEAST_PAUSE, TIME_TO_ASK, SilenceTimer

_WAS_RESET = "the server no longer has this connection: it has restarted, or given up the seat"


class ClientConnection:
    """Does the handshake, then carries messages, and says why the connection ended."""

    def __init__(self, transport: ClientTransport, handshake: ClientHandshake, pad_to: int) -> None:
        self.transport = transport
        self.established: Connection | None = None
        """The encrypted connection, once the server has been heard over it."""
        self.reopened = False
        """Whether the last `receive` found a new stream, in place of any that there was."""
        self._openings = 0
        self._reset_check, self._silence = ResetCheck(), SilenceTimer()
        self._handshake = handshake
        self._pad_to = pad_to
        self._was_dropped = False
        self._failure: Disconnected | None = None
        self._closing: Disconnected | None = None
        self._early: list[tuple[bytes, Delivery]] = []
        self._early_bytes = 0

    @property
    def handshake_rtt(self) -> float:
        return self._handshake.rtt

    @property
    def server_key(self) -> bytes:
        return self._handshake.server_key

    @property
    def ending(self) -> Disconnected | None:
        return self._failure or (self.established.ending if self.established else None)

    @property
    def was_reset(self) -> bool:
        """Whether it ended because what answers at the server's address does not know it."""
        return self._reset_check.is_confirmed

    def be_patient(self) -> None:
        """The time until now does not count against a server that has yet to answer."""
        if not self._handshake.answered:
            self._handshake.hold()

    def send(self, message: bytes, delivery: Delivery) -> None:
        if self.established:
            self.established.send(message, delivery)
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
            for datagram in self.transport.receive():
                connection = self._handshake.connection
                if connection is None:
                    self._handshake.handle_packet(datagram, now)
                elif datagram[:-COOKIE_BYTES] == MOVED + connection.id.to_bytes(ID_BYTES):
                    connection.echo(datagram[-COOKIE_BYTES:], now)
                elif datagram == WAIT + connection.id.to_bytes(ID_BYTES):
                    self._handshake.wait_longer(now)
                elif datagram.startswith(RESET):
                    self._reset_check.handle_reset(datagram, now)
                elif packets.connection_id(datagram) == connection.id and (
                    received := connection.handle_packet(datagram, now)
                ):
                    self.established = connection
                    self._reset_check.note_heard()
                    self._silence.note_packet(connection, now)
                    found.append(received)
        except Disconnected as error:
            self._fail(error)
        if self.established and self.was_reset:
            self.established.expire(_WAS_RESET)
        openings = self.transport.openings
        self.reopened, self._openings = openings != self._openings, openings
        if self.reopened:
            self._handshake.ask_again()
        if self.established and self._early:
            early, self._early = self._early, []
            for message, delivery in early:
                self.established.send(message, delivery)
        return found

    def _watch_for_sleep(self, now: float) -> None:
        was_answered = self._silence.is_answered
        pause = self._silence.note_frame(self.established, now, self.transport.clock_offset())
        if self.established and pause.seconds >= LEAST_PAUSE:
            if was_answered:  # Otherwise a client whose every frame is a pause would wait for ever.
                self.established.postpone_timeout(now + TIME_TO_ASK)
            self.transport.try_anew()

    def transmit(self, now: float) -> None:
        if self._failure:
            return
        self._watch_for_sleep(now)
        handshake, transport = self._handshake, self.transport
        if handshake.connection is None:
            if transport.path is None:
                self.be_patient()
                return
            handshake.server_key = handshake.server_key or transport.server_key or b""
        handshake.on_stream = transport.kind != "udp"
        if connection := self.established:
            connection.pad_to, connection.on_stream = self._pad_to, handshake.on_stream
            if not (
                self._silence.is_answered or self._silence.has_time(connection.patience(), now)
            ):
                connection.expire(f"timed out: no answer for {connection.patience():g} s")
            if self._reset_check.poll(now):
                connection.pad_to = max(self._pad_to, CHECK_BYTES)
                connection.acknowledge_soon(-math.inf)
            if connection.dropped and not self._was_dropped:
                transport.try_anew()
            self._was_dropped = connection.dropped
        try:
            for datagram in (self.established or self._handshake).poll_packets(now):
                self._reset_check.note_sent(datagram)
                self.transport.send(datagram)
        except Disconnected as error:
            self._fail(error)

    def close(self, why: Disconnected) -> None:
        """Deliver what is queued, say goodbye, and close the transport."""
        self._closing = why
        self.transport.close(self._finish)

    def close_now(self, why: Disconnected) -> None:
        """Say goodbye once, and close the transport."""
        if self.established:
            self.established.abort(why.cause, why.reason)
            self.transmit(self.transport.now())
        self.transport.close(lambda: True)

    def _finish(self) -> bool:
        now = self.transport.now()
        self.receive(now)
        if self._closing and not self._early:
            self.established = self.established or self._handshake.connection
            if self.established is None:
                return True
            self.established.close(self._closing.cause, self._closing.reason)
        self.transmit(now)
        return self._failure is not None or bool(self.established and self.established.closed)

    def _fail(self, error: Disconnected) -> None:
        reason = f"cannot connect to {self.transport.name}: {error.reason}"
        self._failure = self._failure or Disconnected(error.cause, reason)
