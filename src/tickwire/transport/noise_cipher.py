"""The cipher of the Noise handshake, and of the connection that follows it."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tickwire.codec import intrinsics
from tickwire.codec.buffers import Malformed
from tickwire.transport.handshake import KEY_BYTES

_encrypt, _decrypt = ChaCha20Poly1305.encrypt, ChaCha20Poly1305.decrypt


class NoiseCipher:
    """ChaCha20-Poly1305 with one direction's key. The caller must never repeat a nonce."""

    def __init__(self, key: bytes) -> None:
        self.key, self._aead = key, ChaCha20Poly1305(key)

    def seal(self, nonce: int, header: bytes, plain: bytes) -> bytes:
        return _encrypt(self._aead, intrinsics.nonce_bytes(nonce), plain, header)

    def open(self, nonce: int, header: bytes, sealed: bytes) -> bytes:
        try:
            return _decrypt(self._aead, intrinsics.nonce_bytes(nonce), sealed, header)
        except InvalidTag:
            raise Malformed("not authentic") from None

    def rekeyed(self) -> "NoiseCipher":
        return NoiseCipher(self.seal((1 << 64) - 1, b"", bytes(KEY_BYTES))[:KEY_BYTES])
