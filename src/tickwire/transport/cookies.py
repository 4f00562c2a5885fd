"""Proof that a client can receive at an address, for which the server keeps nothing."""

import hashlib
import hmac
from collections.abc import Hashable

from tickwire.transport.handshake import ID_BYTES, MOVED

COOKIE_BYTES = 16
_PERIOD_SECONDS = 10
"""A cookie is good in the period in which it was made, and in the next."""


class Cookies:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def make(self, subject: bytes, address: Hashable, now: float) -> bytes:
        text = subject + f" {now // _PERIOD_SECONDS} {address}".encode()
        return hashlib.blake2s(text, digest_size=COOKIE_BYTES, key=self._key).digest()

    def challenge(self, id: int, shown: bytes, address: Hashable, now: float) -> bytes | None:
        """For a connection that is heard from a new address: what to send there, or None if it has
        `shown` the cookie for it. Otherwise its peer could aim it at a victim, with one forgery.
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
