"""The client's side of the handshake."""

import hmac

from tickwire.codec.buffers import Malformed, Writer
from tickwire.transport import handshake
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.handshake import (
    ECHO_BYTES,
    ID_BYTES,
    MAGIC,
    PROTOCOL_VERSION,
    Entropy,
    Suite,
)

ANSWER_TIMEOUT = 5.0
"""How long a client waits for the first sign of a server."""
_RESEND, _RESEND_ON_STREAM = 0.05, 1.0
"""A stream loses nothing, but a busy server may have turned the packet away."""
_RESEND_WHILE_WAITING = 0.25


class ClientHandshake:
    """Sends the handshake's packets until they are answered. Then `connection` is set."""

    def __init__(
        self,
        entropy: Entropy,
        suite: Suite,
        introduction: bytes,
        password: str | None,
        server_key: bytes | None,
        timeout: float,
    ) -> None:
        self.connection: Connection | None = None
        self.answered = self.on_stream = self._is_waiting = False
        self.rtt = float("inf")
        self._suite = suite
        self._exchange = suite.start(True, entropy)
        self._first = self._exchange.write(b"")
        self._introduction = introduction
        self._password = password
        self.server_key = server_key or b""
        """The key that the server must have, if any; and once it has answered, the one it has."""
        self._timeout = timeout
        self._packet = b""
        self._stage_began: float | None = None
        self._resend_at = float("-inf")
        self._hello(bytes(COOKIE_BYTES))

    def poll_packets(self, now: float) -> list[bytes]:
        """Raises `Disconnected` when it is time to give up."""
        if self._stage_began is None:
            self._stage_began = now
        patience = self._timeout if self.answered else ANSWER_TIMEOUT
        if now - self._stage_began > patience:
            if self.answered:
                raise Disconnected(Cause.TIMEOUT, "timed out: the server stopped answering")
            raise Disconnected(
                Cause.TIMEOUT,
                f"timed out: no answer in {patience:g} s. Check the address and port, that the "
                "server is running, and that it is public if it is on another machine",
            )
        if now < self._resend_at:
            return []
        usual = _RESEND_WHILE_WAITING if self._is_waiting else _RESEND
        self._resend_at = now + (_RESEND_ON_STREAM if self.on_stream else usual)
        return [self._packet]

    def hold(self) -> None:
        """Begin the wait for an answer anew."""
        self._stage_began = None

    def wait_longer(self, now: float) -> None:
        """The server has our proof, and is not ready to answer it."""
        self._stage_began, self._is_waiting = now, True
        if self.connection:
            self.connection.postpone_timeout(now + self._timeout)

    def ask_again(self) -> None:
        self._resend_at = float("-inf")

    def handle_packet(self, datagram: bytes, now: float) -> None:
        """Raises `Disconnected` if this is the wrong server. Anything unexpected is ignored."""
        kind, body = datagram[:1], datagram[1:]
        if self.connection:
            return
        if kind == handshake.CHALLENGE:
            self._answer(body, now)
        elif body[:ECHO_BYTES] == self._first[:ECHO_BYTES]:
            body = body[ECHO_BYTES:]
            if kind == handshake.COOKIE and len(body) == COOKIE_BYTES and body not in self._packet:
                self._hello(body)
                # Only the first cookie restarts the timeout, or new ones could put it off for ever.
                if not self.answered:
                    self._next_stage(now)
            elif kind == handshake.OTHER_VERSION and len(body) == 1:
                raise Disconnected(
                    Cause.VERSION,
                    f"the server speaks version {body[0]} of Tickwire's protocol, and this client "
                    f"version {PROTOCOL_VERSION}. Install the same release on both",
                )

    def _hello(self, cookie: bytes) -> None:
        packet = self._suite.hello + MAGIC + bytes([PROTOCOL_VERSION]) + self._first + cookie
        self._packet = packet.ljust(handshake.HELLO_BYTES, b"\0")

    def _answer(self, message: bytes, now: float) -> None:
        try:
            id = self._exchange.read(message)
        except Malformed:
            return
        if len(id) != ID_BYTES or not id[0] & 0x80:
            raise Disconnected(Cause.PROTOCOL, "the server gave an impossible connection id")
        server_key = self._exchange.remote_static
        if self.server_key not in (b"", server_key):
            raise Disconnected(
                Cause.KEY,
                "the server's key is not the one in the invite. Either the invite is old, or "
                "this is another server",
            )
        self.server_key, proof = server_key, b""
        if self._password:
            key = handshake.password_key(self._suite, self._password, server_key)
            proof = hmac.digest(key, self._exchange.hash, "sha256")
        payload = Writer()
        payload.sized(proof)
        payload.raw(self._introduction)
        self._packet = handshake.PROOF + id + self._exchange.write(payload.finish())
        self._next_stage(now)
        ciphers = self._exchange.split()
        self.connection = Connection(int.from_bytes(id), ciphers, now, self.rtt, self._timeout)

    def _next_stage(self, now: float) -> None:
        self.rtt = min(self.rtt, now - (now if self._stage_began is None else self._stage_began))
        self.answered, self._stage_began, self._resend_at = True, now, now
