"""Makes a call that is retried take effect once.

Its reply is stored by the transaction that does its work, under its `Idempotency-Key` and token.
A reply can hold a token, so it is sealed with those same two, of which the database has neither.
"""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.problems import invalid
from tickwire.backend.service.tables import replies

LIFE = 24 * 3600
LEAST_ANONYMOUS_KEY = 22
"""With no token, the key alone fetches the reply, so it must not be guessable."""
_NONCE_BYTES = 12


@dataclass
class StoredReply:
    """An HTTP response, in the form in which it is kept for a retry."""

    status: int
    body: str
    headers: dict[str, str]


class IdempotentCall:
    """Stores the reply to one call, and recalls it when the call is retried."""

    def __init__(self, key: str, token: str, request: object) -> None:
        if not token and len(key) < LEAST_ANONYMOUS_KEY:
            raise invalid(f"Idempotency-Key: give at least {LEAST_ANONYMOUS_KEY} random characters")
        secret = hashlib.sha512(json.dumps([key, token]).encode()).digest()
        self.id, self._cipher = secret[:32].hex(), ChaCha20Poly1305(secret[32:])
        self._request = hashlib.sha256(repr(request).encode()).hexdigest()

    def recall(self, db: Transaction) -> StoredReply | None:
        if (row := db.get(replies, id=self.id)) is None:
            return None
        text = self._cipher.decrypt(row.sealed[:_NONCE_BYTES], row.sealed[_NONCE_BYTES:], None)
        request, reply = json.loads(text)
        if request != self._request:
            raise invalid("Idempotency-Key: it has been used for another request")
        return StoredReply(**reply)

    def keep(self, db: Transaction, reply: StoredReply) -> None:
        nonce, text = secrets.token_bytes(_NONCE_BYTES), json.dumps([self._request, asdict(reply)])
        sealed = nonce + self._cipher.encrypt(nonce, text.encode(), None)
        db.insert(replies, id=self.id, sealed=sealed, expires=db.now + LIFE)
