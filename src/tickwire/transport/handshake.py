"""From a first datagram to a `Connection`: what `ClientHandshake` and `Listener` have in common.

    client                                   server
    HELLO (no cookie)              ->
                                   <-        COOKIE
    HELLO (cookie), message 1      ->
                                   <-        CHALLENGE (connection id), message 2
    PROOF, message 3 (credentials) ->
                                   <-        sealed packets

Only the client repeats itself. Whether it may stay is for the layer above, which can say why not
over the connection itself. Until that has decided, a repeated PROOF is answered with WAIT.

If a client's packets later come from another address, the server answers there with MOVED and a
cookie, and follows once that has come back in a sealed packet.
"""

import hmac
import unicodedata
from collections.abc import Callable
from typing import Protocol

from tickwire.transport.keys import Cipher

Entropy = Callable[[int], bytes]

PROTOCOL_VERSION = 5
HELLO, COOKIE, CHALLENGE, PROOF, OTHER_VERSION, MOVED, CLEAR_HELLO, PING, PONG, SEARCH, ADVERT = (
    bytes([n]) for n in range(1, 12)
)
RELAYED, PROBE, ECHO, BALLOT, RESET, WAIT = (bytes([n]) for n in range(12, 18))
MAGIC = b"TW"
PROLOGUE = b"tickwire" + bytes([PROTOCOL_VERSION])
HELLO_BYTES = 128
"""Longer than any answer to it."""
ECHO_BYTES = 8
ID_BYTES = 3
KEY_BYTES = 32
TAG_BYTES = NONCE_BYTES = 16


class Exchange(Protocol):
    """One side of the key exchange's three messages. `write` and `read` take them in turn."""

    hash: bytes
    """The hash of the handshake's transcript so far."""

    @property
    def remote_static(self) -> bytes: ...
    def write(self, payload: bytes) -> bytes: ...
    def read(self, message: bytes) -> bytes:
        """The payload. A message that raises `Malformed` changes nothing."""

    def split(self) -> tuple[Cipher, Cipher]:
        """The ciphers for sending and for receiving."""


class Suite(Protocol):
    """An identity, and the cryptography that it is proved with: Noise, or for a browser, none."""

    hello: bytes
    """The packet type that begins a handshake with this suite."""

    def start(self, initiator: bool, entropy: Entropy) -> Exchange: ...
    def stretch(self, password: bytes, salt: bytes) -> bytes: ...


def ping(nonce: bytes) -> bytes:
    return (PING + MAGIC + nonce).ljust(HELLO_BYTES, b"\0")


def pong(nonce: bytes, secret: bytes) -> bytes:
    """The answer to a ping. Its tag proves to a backend that this server knows `secret`."""
    return PONG + nonce + hmac.digest(secret, nonce, "sha256")[:TAG_BYTES]


def password_key(suite: Suite, password: str, server_key: bytes) -> bytes:
    return suite.stretch(unicodedata.normalize("NFKC", password).encode(), server_key)
