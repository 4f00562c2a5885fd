"""Noise_XX_25519_ChaChaPoly_SHA256, after revision 34 of the Noise specification.

Its three messages:

    -> e
    <- e, ee, s, es
    -> s, se
"""

import copy
import hashlib
import hmac

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from tickwire.codec.buffers import Malformed, Reader
from tickwire.transport.handshake import HELLO, KEY_BYTES, PROLOGUE, TAG_BYTES, Entropy
from tickwire.transport.noise_cipher import NoiseCipher

_NAME = b"Noise_XX_25519_ChaChaPoly_SHA256"
_PATTERN = (("e",), ("e", "ee", "s", "es"), ("s", "se"))


class KeyPair:
    """An X25519 key pair."""

    def __init__(self, secret: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._private.public_key().public_bytes_raw()

    def agree(self, public: bytes) -> bytes:
        try:
            return self._private.exchange(X25519PublicKey.from_public_bytes(public))
        except ValueError:
            raise Malformed("a key of low order") from None


class NoiseSuite:
    """The `Suite` of every client but a browser."""

    hello = HELLO

    def __init__(self, secret: bytes) -> None:
        self._static = KeyPair(secret)
        self.key = self._static.public

    def start(self, initiator: bool, entropy: Entropy) -> "NoiseHandshake":
        ephemeral = KeyPair(entropy(KEY_BYTES))
        return NoiseHandshake(
            initiator=initiator, prologue=PROLOGUE, static=self._static, ephemeral=ephemeral
        )

    def stretch(self, password: bytes, salt: bytes) -> bytes:
        """Slow enough to hinder guessing, and fast enough to hide in a frame or two."""
        return Scrypt(salt=salt, length=KEY_BYTES, n=1 << 13, r=8, p=1).derive(password)


class NoiseHandshake:
    """One side of a Noise XX handshake, as an `Exchange`."""

    def __init__(
        self, *, initiator: bool, prologue: bytes, static: KeyPair, ephemeral: KeyPair
    ) -> None:
        self.hash = self._chain = _NAME
        self._initiator = initiator
        self._local = {"s": static, "e": ephemeral}
        self._remote: dict[str, bytes] = {}
        self._cipher: NoiseCipher | None = None
        self._nonce = 0
        self._step = 0
        self._mix_hash(prologue)

    @property
    def remote_static(self) -> bytes:
        return self._remote["s"]

    def write(self, payload: bytes) -> bytes:
        message = b""
        for token in _PATTERN[self._step]:
            if token == "e":
                message += self._mix_hash(self._local["e"].public)
            elif token == "s":
                message += self._seal(self._local["s"].public)
            else:
                self._agree(token)
        self._step += 1
        return message + self._seal(payload)

    def read(self, message: bytes) -> bytes:
        trial = copy.copy(self)
        trial._remote = dict(self._remote)
        payload = trial._read(Reader(message))
        vars(self).update(vars(trial))
        return payload

    def split(self) -> tuple[NoiseCipher, NoiseCipher]:
        first, second = map(NoiseCipher, _hkdf(self._chain, b""))
        return (first, second) if self._initiator else (second, first)

    def _read(self, reader: Reader) -> bytes:
        for token in _PATTERN[self._step]:
            if token == "e":
                self._remote["e"] = self._mix_hash(reader.raw(KEY_BYTES))
            elif token == "s":
                self._remote["s"] = self._open(reader.raw(KEY_BYTES + TAG_BYTES))
            else:
                self._agree(token)
        self._step += 1
        return self._open(reader.rest())

    def _agree(self, token: str) -> None:
        mine, theirs = (token[0], token[1]) if self._initiator else (token[1], token[0])
        self._chain, key = _hkdf(self._chain, self._local[mine].agree(self._remote[theirs]))
        self._cipher, self._nonce = NoiseCipher(key), 0

    def _mix_hash(self, data: bytes) -> bytes:
        self.hash = hashlib.sha256(self.hash + data).digest()
        return data

    def _seal(self, plain: bytes) -> bytes:
        sealed = self._cipher.seal(self._nonce, self.hash, plain) if self._cipher else plain
        self._nonce += 1
        return self._mix_hash(sealed)

    def _open(self, sealed: bytes) -> bytes:
        plain = self._cipher.open(self._nonce, self.hash, sealed) if self._cipher else sealed
        self._nonce += 1
        self._mix_hash(sealed)
        return plain


def _hkdf(chain: bytes, material: bytes) -> tuple[bytes, bytes]:
    key = hmac.digest(chain, material, "sha256")
    first = hmac.digest(key, b"\x01", "sha256")
    return first, hmac.digest(key, first + b"\x02", "sha256")
