"""The server's side of the handshake.

Until a cookie has come back it keeps nothing, does no key exchange, and sends no more than it got.
After that a client waits its turn for the key exchange. A packet whose source address could be
forged never counts against that address's limits.
"""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.account import Ticket
from tickwire.transport import handshake
from tickwire.transport.connection import Connection
from tickwire.transport.cookies import COOKIE_BYTES, Cookies
from tickwire.transport.guess_limiter import GuessLimiter
from tickwire.transport.handshake import ECHO_BYTES, ID_BYTES, KEY_BYTES, MAGIC, Entropy, Suite
from tickwire.transport.join_request import JoinRequest
from tickwire.transport.keys import Cipher
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.origins import origin_of
from tickwire.transport.packets import ID_FLAG, MAX_DATAGRAM, connection_id
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.resets import ResetSender
from tickwire.transport.stream_framing import transport_of
from tickwire.transport.token_bucket import TokenBucket

_COOKIE_RATE, _COOKIE_BURST = 10_000, 1000
_EXCHANGE_RATE, _EXCHANGE_BURST = 200, 16
"""A key exchange takes about 0.2 ms, so these are some 4% of a core, and 3 ms at once."""
_WAITING_ORIGINS, _WAITING_EACH, _WAITING = 1024, 512, 2048
_MAX_PENDING = 4096
_PROOF_TRIES = 8
_PING, _PREFIX_BYTES = handshake.PING + MAGIC, 1 + len(MAGIC)
_WAIT_INTERVAL = 1.0
"""How often a client that has been left unanswered is told to go on waiting."""
_VERSION, _NO_COOKIE = bytes([handshake.PROTOCOL_VERSION]), bytes(COOKIE_BYTES)


@dataclass
class IncomingClient:
    """A client that has finished the handshake."""

    connection: Connection
    address: Any
    key: bytes
    introduction: bytes
    refusal: str | None
    """What is wrong with its password, if anything."""
    ciphers: tuple[Cipher, Cipher]
    """The keys, with which another process can take over while nothing has been sent."""
    request: JoinRequest = JoinRequest(b"")  # noqa: RUF009 (it is immutable)
    """The parsed `introduction`, once `Admission` has read it."""
    ticket: Ticket | None = None
    """The client's ticket, once it has been verified."""
    invited_to: str | None = None
    """The room whose password its ticket stands in for."""
    room: str = ""
    placings: int = 0
    """The name of the room that it was last sent to, and how many it has been sent to."""

    def renew(self, now: float, timeout: float) -> None:
        """Call if it has had to wait unanswered, so that the wait does not count as its silence."""
        old = self.connection
        self.connection = Connection(old.id, self.ciphers, now, old.sent_packets.rtt, timeout)
        self.connection.on_stream = old.on_stream


@dataclass
class _PendingHandshake:
    """A handshake in which the challenge has been sent, and the proof has yet to arrive."""

    suite: Suite
    exchange: handshake.Exchange
    address: Any
    hello: bytes
    challenge: bytes
    began: float
    tries: int = 0


class _FairQueue:
    """The hellos that wait for a key exchange. Sending more does not get one served more.

    Origins (IP addresses) take turns, and within an origin so do its sockets, which have one place
    each. A new origin therefore waits for one turn of each other origin, even during a flood.
    """

    def __init__(self) -> None:
        self._queues: dict[str, dict[Any, tuple[Suite, bytes]]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, address: Any, suite: Suite, hello: bytes) -> bool:
        """False if there is no room. When room is short, it is kept for origins that have none."""
        queue = self._queues.get(origin := origin_of(address[0]))
        if queue is None:
            if len(self._queues) >= _WAITING_ORIGINS:
                return False
            queue = self._queues[origin] = {}
        elif address not in queue and (len(queue) >= _WAITING_EACH or self._count >= _WAITING):
            return False
        self._count += address not in queue
        queue[address] = suite, hello
        return True

    def pop(self) -> tuple[Any, Suite, bytes]:
        queue = self._queues.pop(origin := next(iter(self._queues)))
        suite, hello = queue.pop(address := next(iter(queue)))
        if queue:
            self._queues[origin] = queue
        self._count -= 1
        return address, suite, hello


class Listener:
    """Answers handshakes, and makes a `Connection` for each client that completes one.

    An address is a tuple that starts with the host.
    """

    def __init__(
        self,
        entropy: Entropy,
        secret: bytes,
        password: str | None,
        timeout: float,
        in_use: Callable[[int], bool],
    ) -> None:
        noise = NoiseSuite(secret)
        self.key = noise.key
        suites: list[Suite] = [noise, PlaintextSuite(self.key)]
        self._suites = {suite.hello + MAGIC: suite for suite in suites}
        self.cookies = Cookies(entropy(KEY_BYTES))
        self.resets = ResetSender()
        self.replies: list[tuple[bytes, Any]] = []
        """Datagrams and their addresses. The caller sends them, and empties the list."""
        self.ping_secret = b""
        self.junk = self.throttled = self.exchanges = 0
        self._entropy = entropy
        self._password_keys = {
            suite: handshake.password_key(suite, password, self.key) for suite in suites if password
        }
        self._timeout = timeout
        self._in_use = in_use
        self._answers = TokenBucket(_COOKIE_RATE, _COOKIE_BURST)
        self._exchanges = TokenBucket(_EXCHANGE_RATE, _EXCHANGE_BURST)
        self._guesses = GuessLimiter()
        self._waiting = _FairQueue()
        self._pending: dict[int, _PendingHandshake] = {}
        self._by_address: dict[Any, _PendingHandshake] = {}
        self._proved: dict[int, tuple[Any, float]] = {}
        """By id, the address of each recent client, and when it was last told anything."""

    def handle_packet(self, datagram: bytes, address: Any, now: float) -> IncomingClient | None:
        """Takes any datagram that is not for one of the caller's connections."""
        if (id := connection_id(datagram)) is not None:
            self.junk += 1
            if reply := self.resets.answer(id, datagram, address, now):
                self.replies.append((reply, address))
            return None
        try:
            suite = self._suites.get(datagram[:_PREFIX_BYTES])
            if isinstance(suite, PlaintextSuite) and transport_of(address) != "websocket":
                self.junk += 1  # only a WebSocket can have TLS around it
            elif suite and handshake.HELLO_BYTES <= len(datagram) <= MAX_DATAGRAM:
                self._handle_hello(suite, Reader(datagram[_PREFIX_BYTES:]), address, now)
            elif datagram.startswith(_PING) and len(datagram) == handshake.HELLO_BYTES:
                self._answer_ping(datagram[len(_PING) :][: handshake.NONCE_BYTES], address, now)
            elif datagram.startswith(handshake.PROOF):
                return self._handle_proof(Reader(datagram[len(handshake.PROOF) :]), address, now)
            else:
                self.junk += 1
        except Malformed:
            self.junk += 1
        return None

    def poll(self, now: float) -> None:
        """Do the key exchanges whose turn has come."""
        self._expire(now)
        while self._waiting and self._exchanges.take(now):
            address, suite, hello = self._waiting.pop()
            self.exchanges += 1
            try:
                self.replies.append((self._begin(suite, hello, address, now).challenge, address))
            except Malformed:
                self.junk += 1

    def _answer_ping(self, nonce: bytes, address: Any, now: float) -> None:
        if self._answers.take(now):
            self.replies.append((handshake.pong(nonce, self.ping_secret), address))
        else:
            self.throttled += 1

    def _handle_hello(self, suite: Suite, reader: Reader, address: Any, now: float) -> None:
        version, hello, cookie = reader.byte(), reader.raw(KEY_BYTES), reader.raw(COOKIE_BYTES)
        known = version == handshake.PROTOCOL_VERSION
        if known and cookie != _NO_COOKIE and self.cookies.accepts(cookie, hello, address, now):
            self._enqueue(suite, hello, address, now)
        elif transport_of(address) == "udp" and not self._answers.take(now):
            self.throttled += 1
        elif known:
            cookie = self.cookies.make(hello, address, now)
            self.replies.append((handshake.COOKIE + hello[:ECHO_BYTES] + cookie, address))
        else:
            self.replies.append((handshake.OTHER_VERSION + hello[:ECHO_BYTES] + _VERSION, address))

    def _enqueue(self, suite: Suite, hello: bytes, address: Any, now: float) -> None:
        pending = self._by_address.get(address)
        if pending and pending.hello == hello:
            self.replies.append((pending.challenge, address))
        elif self._waiting.add(address, suite, hello):
            self.poll(now)
        else:
            self.throttled += 1

    def _begin(self, suite: Suite, hello: bytes, address: Any, now: float) -> _PendingHandshake:
        exchange = suite.start(False, self._entropy)
        exchange.read(hello)
        id = 0
        while not id or id in self._pending or id in self.resets.closes or self._in_use(id):
            id = int.from_bytes(self._entropy(ID_BYTES)) | ID_FLAG
        challenge = handshake.CHALLENGE + exchange.write(id.to_bytes(ID_BYTES))
        pending = _PendingHandshake(suite, exchange, address, hello, challenge, now)
        self._pending[id] = self._by_address[address] = pending
        return pending

    def _expire(self, now: float) -> None:
        while self._pending:
            id, oldest = next(iter(self._pending.items()))
            if len(self._pending) < _MAX_PENDING and now - oldest.began < self._timeout:
                break
            self._forget(id)

    def _forget(self, id: int) -> None:
        pending = self._pending.pop(id)
        if self._by_address.get(pending.address) is pending:
            del self._by_address[pending.address]

    def _handle_proof(self, reader: Reader, address: Any, now: float) -> IncomingClient | None:
        id = int.from_bytes(reader.raw(ID_BYTES))
        pending = self._pending.get(id)
        if pending is None or pending.address != address or pending.tries == _PROOF_TRIES:
            self.junk += not self._in_use(id)  # a client repeats its proof until it hears from us
            self._ask_to_wait(id, address, now)
            return None
        origin = origin_of(address[0])
        if not self._guesses.allows(origin, now):
            self.throttled += 1
            return None
        pending.tries += 1
        exchange, key = pending.exchange, self._password_keys.get(pending.suite)
        expected = key and hmac.digest(key, exchange.hash, "sha256")
        payload = Reader(exchange.read(reader.rest()))
        self._forget(id)
        self._proved[id] = address, now
        if len(self._proved) > _MAX_PENDING:
            del self._proved[next(iter(self._proved))]
        refusal = self._check_password(payload.sized(), expected, origin, now)
        ciphers = exchange.split()
        connection = Connection(id, ciphers, now, now - pending.began, self._timeout)
        connection.on_stream = transport_of(address) != "udp"
        return IncomingClient(
            connection, address, exchange.remote_static, payload.rest(), refusal, ciphers
        )

    def _ask_to_wait(self, id: int, address: Any, now: float) -> None:
        """A client is not answered while its room starts, which may outlast its timeout."""
        known, since = self._proved.get(id, (None, now))
        if known == address and now - since >= _WAIT_INTERVAL and self._in_use(id):
            self._proved[id] = address, now
            self.replies.append((handshake.WAIT + id.to_bytes(ID_BYTES), address))

    def _check_password(
        self, proof: bytes, expected: bytes | None, origin: str, now: float
    ) -> str | None:
        if expected is None or hmac.compare_digest(proof, expected):
            return None
        if not proof:
            return "a password is needed"
        self._guesses.note_wrong(origin, now)
        return "wrong password"
