"""Proof that a client can receive at an address, for which the server keeps nothing."""

import hashlib
import hmac
from collections.abc import Hashable

COOKIE_BYTES = 16
_PERIOD_SECONDS = 10
"""A cookie is good in the period in which it was made, and in the next."""


class Cookies:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def make(self, subject: bytes, address: Hashable, now: float) -> bytes:
        text = subject + f" {now // _PERIOD_SECONDS} {address}".encode()
        return hashlib.blake2s(text, digest_size=COOKIE_BYTES, key=self._key).digest()

    def accepts(self, cookie: bytes, subject: bytes, address: Hashable, now: float) -> bool:
        return any(
            hmac.compare_digest(cookie, self.make(subject, address, then))
            for then in (now, now - _PERIOD_SECONDS)
        )
