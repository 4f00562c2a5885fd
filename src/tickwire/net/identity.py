"""`tw.Identity`: the long-lived key of a server or a player."""

import os
import re
import secrets
from pathlib import Path

from tickwire.net.atomic import PRIVATE, create_file
from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.noise import KeyPair

_FORMAT = "tickwire-key 1"


class Identity:
    """A key pair. A server with the same identity keeps its invite, and a player their seat."""

    def __init__(self, secret: bytes | None = None) -> None:
        if secret is not None and len(secret) != KEY_BYTES:
            raise ValueError(f"the secret of an identity is {KEY_BYTES} bytes, not {len(secret)}")
        self.secret = secret or secrets.token_bytes(KEY_BYTES)
        self.key = KeyPair(self.secret).public

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Identity":
        """Read a key file, or create one that only this user can read. An empty one is replaced.

        Anything else is never written over. Processes that create it at once get the same key.
        """
        path = Path(path).expanduser()
        create_file(path, f"{_FORMAT} {secrets.token_hex(KEY_BYTES)}\n".encode(), PRIVATE)
        text = " ".join(path.read_text("utf-8-sig", errors="replace").split())
        if not (match := re.fullmatch(_FORMAT + " ([0-9a-fA-F]{64})", text)):
            raise ValueError(f"{path} is not a key file: it should hold '{_FORMAT}' and a key")
        return cls(bytes.fromhex(match[1]))
