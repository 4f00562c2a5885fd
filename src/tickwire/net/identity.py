"""`tw.Identity`: the long-lived key of a server or a player."""

import os
import re
import secrets
from pathlib import Path

from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.noise import KeyPair

_FORMAT = "tickwire-key 1"


class Identity:
    """A server with the same identity keeps its invite. A player with one keeps their seat."""

    def __init__(self, secret: bytes | None = None) -> None:
        if secret is not None and len(secret) != KEY_BYTES:
            raise ValueError(f"the secret of an identity is {KEY_BYTES} bytes, not {len(secret)}")
        self.secret = secret or secrets.token_bytes(KEY_BYTES)
        self.key = KeyPair(self.secret).public

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Identity":
        """Read a key file, or create one that only this user can read. Never overwrites."""
        path = Path(path).expanduser()
        if not path.exists():
            identity = cls()
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(f"{_FORMAT} {identity.secret.hex()}\n")
            return identity
        text = " ".join(path.read_text("utf-8-sig", errors="replace").split())
        if not (match := re.fullmatch(_FORMAT + " ([0-9a-fA-F]{64})", text)):
            raise ValueError(f"{path} is not a key file: it should hold '{_FORMAT}' and a key")
        return cls(bytes.fromhex(match[1]))
