"""Targets on a stream: HTTP, WebSocket and the framing of packets, at either end."""

import contextlib
import random
import re

from websockets.frames import Frame, Opcode
from websockets.utils import accept_key

import tickwire as tw
from fuzz.wire import Target, is_harmless
from tickwire.codec.buffers import Malformed
from tickwire.net.address import Address
from tickwire.net.http_policy import HttpCaller, HttpPolicy, HttpRefusal
from tickwire.net.websocket import ClientWebSocket, ServerWebSocket
from tickwire.transport import handshake
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.listener import Listener
from tickwire.transport.origins import origin_of
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.stream_framing import Deframer, StreamAddress, framed

UPGRADE = (
    b"GET /a?b HTTP/1.1\r\nHost: localhost:7\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
)


def frames(mask):
    kinds = [(Opcode.BINARY, False), (Opcode.PING, True), (Opcode.CONT, True), (Opcode.CLOSE, True)]
    payloads = [framed([b"abc"]), b"hi", framed([bytes(200)]), b"\3\xe8bye"]
    pairs = zip(kinds, payloads, strict=True)
    return b"".join(Frame(kind, data, fin).serialize(mask=mask) for (kind, fin), data in pairs)


def pass_through(layer, data):
    """In two reads, as a wire would."""
    deframer = Deframer()
    for part in data.partition(b"\r\n\r\n")[:2], data.partition(b"\r\n\r\n")[2:]:
        if not layer.ending:
            with contextlib.suppress(Malformed):
                deframer.feed(layer.unwrap(b"".join(part)))
        layer.wrap(b"" if layer.ending else b"x")


class Requests(Target):
    HTTP_POLICY = HttpPolicy(
        tw.Web(files={"index.html": b"hi"}, proxies=["10.0.0.0/8"]), "a.example"
    )

    def seeds(self):
        extras = [
            b"Origin: http://localhost:7\r\nSec-WebSocket-Extensions: a; b=c\r\n",
            b"X-Forwarded-For: [::1]:9, 10.0.0.1\r\nX-Forwarded-Proto: https\r\n",
        ]
        page = b"GET /%69ndex.html HTTP/1.1\r\nHost: [::1]\r\nIf-None-Match: a\r\n\r\n"
        return [page, *(UPGRADE + extra + b"\r\n" + frames(True) for extra in extras)]

    def feed(self, data):
        caller = HttpCaller("127.0.0.1")

        def answer(ask):
            with contextlib.suppress(HttpRefusal):
                return self.HTTP_POLICY.answer(caller, ask)

        pass_through(ServerWebSocket(answer), data)
        hasty = ServerWebSocket(answer)
        hasty.unwrap(data)
        assert origin_of(caller.host)


class Responses(Target):
    def seeds(self):
        accepted = (
            b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: KEY\r\n\r\n"
        )
        return [accepted + frames(False), b"HTTP/1.1 403 No\r\nContent-Length: 3\r\n\r\nno\n"]

    def feed(self, data):
        layer = ClientWebSocket(Address.parse("ws://localhost"))
        key = re.search(rb"Key: (\S+)", layer.wrap(b""))[1].decode()
        pass_through(layer, data.replace(b"KEY", accept_key(key).encode()))
        assert not layer.ending or is_harmless(layer.ending.reason)


class BrowserCredentials(Target):
    """The last message of a handshake that has no encryption."""

    ADDRESS = StreamAddress("192.0.2.1", 1, 0, "websocket")

    def __init__(self):
        self.entropy, self.now = random.Random(1).randbytes, 0
        self.listener = Listener(self.entropy, bytes(32), None, 10, lambda id: False)
        self.listener._password_keys = dict.fromkeys(self.listener._suites.values(), bytes(32))

    def seeds(self):
        return [bytes(32) + b"\0" + bytes(16), bytes(32) + b"\x20" + bytes(48)]

    def feed(self, data):
        initiator, self.now = (
            ClientHandshake(self.entropy, PlaintextSuite(bytes(32)), b"", None, None, 10),
            self.now + 2,
        )
        for _ in range(2):
            self.listener.handle_packet(*initiator.poll_packets(0), self.ADDRESS, self.now)
            initiator.handle_packet(self.listener.replies.pop()[0], 0)
        proof = handshake.PROOF + initiator.connection.id.to_bytes(3) + data
        arrival = self.listener.handle_packet(proof, self.ADDRESS, self.now)
        assert arrival is None or arrival.refusal
