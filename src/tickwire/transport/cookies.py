"""Proof that a client can receive at an address, for which the server keeps nothing."""

import hashlib
import hmac
from collections.abc import Hashable

from tickwire.transport.handshake import ID_BYTES, MOVED

COOKIE_BYTES = 16
_PERIOD_SECONDS = 10
"""A cookie is good in the period in which it was made, and in the next."""


class Cookies:
    """Makes and checks cookies, each a keyed hash of a subject, an address and the time."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def make(self, subject: bytes, address: Hashable, now: float) -> bytes:
        text = subject + f" {now // _PERIOD_SECONDS} {address}".encode()
        return hashlib.blake2s(text, digest_size=COOKIE_BYTES, key=self._key).digest()

    def challenge(self, id: int, shown: bytes, address: Hashable, now: float) -> bytes | None:
        """The challenge to send to a connection's new address, or None if `shown` answers it.

        Without this, a client could forge its source address and aim our traffic at a victim.
        """
        subject = id.to_bytes(ID_BYTES)
        if shown and self.accepts(shown, subject, address, now):
            return None
        return MOVED + subject + self.make(subject, address, now)

    def accepts(self, cookie: bytes, subject: bytes, address: Hashable, now: float) -> bool:
        return any(
            hmac.compare_digest(cookie, self.make(subject, address, then))
            for then in (now, now - _PERIOD_SECONDS)
        )
