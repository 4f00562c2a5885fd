"""The `Suite` of a browser, which has no `cryptography` and leaves secrecy to TLS.

    -> a random number
    <- a random number, the server's public key
    -> the player's token

Nothing is encrypted, and the server proves nothing. Packets still have tags, keyed by the two
random numbers. A connection is found by its id, which is short enough to guess, so without them
anyone could speak for a browser's player, or take the seat when their WebSocket breaks.
"""

import hashlib
import hmac

from tickwire.codec.buffers import Malformed, Reader
from tickwire.transport.handshake import CLEAR_HELLO, KEY_BYTES, PROLOGUE, TAG_BYTES, Entropy

_KEY_LABEL = b"tickwire\x01"
"""A player's key is a hash of this and their token. Bans and saved worlds hold such keys, so it
stays the same when the protocol's version changes.
"""


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


class TagOnlyCipher:
    """A `Cipher` that authenticates packets without encrypting them."""

    def __init__(self, key: bytes) -> None:
        self.key = key

    def seal(self, nonce: int, header: bytes, plain: bytes) -> bytes:
        text = nonce.to_bytes(8, "little") + header + plain
        return plain + hashlib.blake2s(text, digest_size=TAG_BYTES, key=self.key).digest()

    def open(self, nonce: int, header: bytes, sealed: bytes) -> bytes:
        plain = sealed[:-TAG_BYTES]
        if not hmac.compare_digest(self.seal(nonce, header, plain), sealed):
            raise Malformed("not authentic")
        return plain

    def rekeyed(self) -> "TagOnlyCipher":
        return self


class PlaintextSuite:
    """The handshake without encryption, for WebSockets, which TLS protects instead."""

    hello = CLEAR_HELLO

    def __init__(self, name: bytes) -> None:
        """`name` is a server's public key, or a player's token."""
        self._name = name

    def start(self, initiator: bool, entropy: Entropy) -> "PlaintextExchange":
        random = entropy(KEY_BYTES)
        if initiator:
            return PlaintextExchange([random, self._name], initiator)
        return PlaintextExchange([random + self._name], initiator)

    def stretch(self, password: bytes, salt: bytes) -> bytes:
        return _hash(salt, password)


class PlaintextExchange:
    """One side of the plaintext handshake, as an `Exchange`."""

    def __init__(self, openings: list[bytes], initiator: bool) -> None:
        """`openings` are what this side's messages begin with."""
        self.hash = PROLOGUE
        self.remote_static = b""
        self._openings = openings
        self._initiator = initiator

    def write(self, payload: bytes) -> bytes:
        message = self._openings[0] + payload
        self._openings, self.hash = self._openings[1:], _hash(self.hash, message)
        return message

    def read(self, message: bytes) -> bytes:
        reader = Reader(message)
        first = reader.raw(KEY_BYTES)
        # A player's key is a hash of their token, so nobody can claim another player's key.
        self.remote_static = reader.raw(KEY_BYTES) if self._initiator else _hash(_KEY_LABEL, first)
        self.hash = _hash(self.hash, message)
        return reader.rest()

    def split(self) -> tuple[TagOnlyCipher, TagOnlyCipher]:
        up, down = TagOnlyCipher(_hash(self.hash, b"\1")), TagOnlyCipher(_hash(self.hash, b"\2"))
        return (up, down) if self._initiator else (down, up)
