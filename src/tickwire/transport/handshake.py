"""From a first datagram to a `Connection`.

    client                                   server
    HELLO (no cookie)              ->
                                   <-        COOKIE
    HELLO (cookie), Noise 1        ->
                                   <-        CHALLENGE (connection id), Noise 2
    PROOF, Noise 3 (credentials)   ->
                                   <-        sealed packets

Only the client repeats itself. The server keeps nothing and does no key exchange until a cookie has
come back, and no reply is longer than the packet that caused it. Whether the client may stay is for
the layer above, which can say why not over the connection itself.
"""

import hmac
import unicodedata
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.transport.noise import KEY_BYTES, Handshake, KeyPair, stretch
from tickwire.transport.packets import ID_FLAG

Entropy = Callable[[int], bytes]

PROTOCOL_VERSION = 1
ANSWER_TIMEOUT = 5.0
"""How long a client waits for the first sign of a server."""

_HELLO, _COOKIE, _CHALLENGE, _PROOF, _OTHER_VERSION = (bytes([n]) for n in range(1, 6))
_MAGIC = b"TW"
_PROLOGUE = b"tickwire" + bytes([PROTOCOL_VERSION])
_HELLO_BYTES = 128
_COOKIE_BYTES = 16
_ECHO_BYTES = 8
_COOKIE_SECONDS = 10
_MAX_PENDING = 4096
_RESEND = 0.05


def _password_key(password: str, server_key: bytes) -> bytes:
    return stretch(unicodedata.normalize("NFKC", password).encode(), server_key)


class Dialer:
    """The client's side. `connection` is set once the keys are agreed."""

    def __init__(
        self,
        entropy: Entropy,
        secret: bytes,
        introduction: bytes,
        password: str | None,
        server_key: bytes | None,
        timeout: float,
    ) -> None:
        self.connection: Connection | None = None
        self.answered = False
        self.rtt = float("inf")
        self._noise = Handshake(
            initiator=True,
            prologue=_PROLOGUE,
            static=KeyPair(secret),
            ephemeral=KeyPair(entropy(KEY_BYTES)),
        )
        self._first = self._noise.write(b"")
        self._introduction = introduction
        self._password = password
        self._server_key = server_key
        self._timeout = timeout
        self._packet = b""
        self._stage_began: float | None = None
        self._resend_at = float("-inf")
        self._hello(bytes(_COOKIE_BYTES))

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
        self._resend_at = now + _RESEND
        return [self._packet]

    def handle_packet(self, datagram: bytes, now: float) -> None:
        """Raises `Disconnected` if this is the wrong server. Anything unexpected is ignored."""
        kind, body = datagram[:1], datagram[1:]
        if self.connection:
            return
        if kind == _CHALLENGE:
            self._answer(body, now)
        elif body[:_ECHO_BYTES] == self._first[:_ECHO_BYTES]:
            body = body[_ECHO_BYTES:]
            if kind == _COOKIE and len(body) == _COOKIE_BYTES and body not in self._packet:
                self._hello(body)
                self._next_stage(now)
            elif kind == _OTHER_VERSION and len(body) == 1:
                raise Disconnected(
                    Cause.VERSION,
                    f"the server speaks version {body[0]} of Tickwire's protocol, and this client "
                    f"version {PROTOCOL_VERSION}. Install the same release on both",
                )

    def _hello(self, cookie: bytes) -> None:
        packet = _HELLO + _MAGIC + bytes([PROTOCOL_VERSION]) + self._first + cookie
        self._packet = packet.ljust(_HELLO_BYTES, b"\0")

    def _answer(self, message: bytes, now: float) -> None:
        try:
            id = self._noise.read(message)
        except Malformed:
            return
        server_key = self._noise.remote_static
        if self._server_key not in (None, server_key):
            raise Disconnected(
                Cause.KEY,
                "the server's key is not the one in the invite. Either the invite is old, or "
                "this is another server",
            )
        proof = b""
        if self._password:
            key = _password_key(self._password, server_key)
            proof = hmac.digest(key, self._noise.hash, "sha256")
        payload = Writer()
        payload.sized(proof)
        payload.raw(self._introduction)
        self._packet = _PROOF + id + self._noise.write(payload.finish())
        self._next_stage(now)
        ciphers = self._noise.split()
        self.connection = Connection(int.from_bytes(id), ciphers, now, self.rtt, self._timeout)

    def _next_stage(self, now: float) -> None:
        self.rtt = min(self.rtt, now - (now if self._stage_began is None else self._stage_began))
        self.answered, self._stage_began, self._resend_at = True, now, now


@dataclass
class Arrival:
    """A client that has finished the handshake."""

    connection: Connection
    key: bytes
    introduction: bytes
    refusal: str | None
    """What is wrong with its password, if anything."""


@dataclass
class _Pending:
    noise: Handshake
    hello: bytes
    challenge: bytes
    began: float


class Listener:
    """The server's side."""

    def __init__(
        self,
        entropy: Entropy,
        secret: bytes,
        password: str | None,
        timeout: float,
        in_use: Callable[[int], bool],
    ) -> None:
        self._static = KeyPair(secret)
        self.key = self._static.public
        self._entropy = entropy
        self._cookie_key = entropy(KEY_BYTES)
        self._password_key = _password_key(password, self.key) if password else None
        self._timeout = timeout
        self._in_use = in_use
        self._pending: dict[int, _Pending] = {}
        self._by_hello: dict[bytes, _Pending] = {}

    def handle_packet(self, datagram: bytes, address: Hashable, now: float) -> bytes | Arrival:
        """A reply to send, which may be empty, or a new client."""
        try:
            if datagram.startswith(_HELLO + _MAGIC) and len(datagram) >= _HELLO_BYTES:
                return self._greet(Reader(datagram[3:]), address, now)
            if datagram.startswith(_PROOF):
                return self._admit(Reader(datagram[1:]), now)
        except Malformed:
            pass
        return b""

    def _greet(self, reader: Reader, address: Hashable, now: float) -> bytes:
        version, hello, cookie = reader.byte(), reader.raw(KEY_BYTES), reader.raw(_COOKIE_BYTES)
        echo = hello[:_ECHO_BYTES]
        if version != PROTOCOL_VERSION:
            return _OTHER_VERSION + echo + bytes([PROTOCOL_VERSION])
        period = int(now // _COOKIE_SECONDS)
        current, previous = (self._cookie(period - back, address, hello) for back in (0, 1))
        if not (hmac.compare_digest(cookie, current) or hmac.compare_digest(cookie, previous)):
            return _COOKIE + echo + current
        self._expire(now)
        return (self._by_hello.get(hello) or self._begin(hello, now)).challenge

    def _cookie(self, period: int, address: Hashable, hello: bytes) -> bytes:
        text = hello + f"{period} {address}".encode()
        return hmac.digest(self._cookie_key, text, "sha256")[:_COOKIE_BYTES]

    def _begin(self, hello: bytes, now: float) -> _Pending:
        ephemeral = KeyPair(self._entropy(KEY_BYTES))
        noise = Handshake(
            initiator=False, prologue=_PROLOGUE, static=self._static, ephemeral=ephemeral
        )
        noise.read(hello)
        id = 0
        while not id or id in self._pending or self._in_use(id):
            id = int.from_bytes(self._entropy(3)) | ID_FLAG
        pending = _Pending(noise, hello, _CHALLENGE + noise.write(id.to_bytes(3)), now)
        self._pending[id] = self._by_hello[hello] = pending
        return pending

    def _expire(self, now: float) -> None:
        while self._pending:
            id, oldest = next(iter(self._pending.items()))
            if len(self._pending) < _MAX_PENDING and now - oldest.began < self._timeout:
                break
            del self._pending[id], self._by_hello[oldest.hello]

    def _admit(self, reader: Reader, now: float) -> bytes | Arrival:
        id = int.from_bytes(reader.raw(3))
        if (pending := self._pending.get(id)) is None:
            return b""
        challenge_hash = pending.noise.hash
        payload = Reader(pending.noise.read(reader.rest()))
        del self._pending[id], self._by_hello[pending.hello]
        proof, refusal = payload.sized(), None
        if self._password_key and not proof:
            refusal = "the server needs a password"
        elif self._password_key:
            expected = hmac.digest(self._password_key, challenge_hash, "sha256")
            refusal = None if hmac.compare_digest(proof, expected) else "wrong password"
        rtt = now - pending.began
        connection = Connection(id, pending.noise.split(), now, rtt, self._timeout)
        return Arrival(connection, pending.noise.remote_static, payload.rest(), refusal)
