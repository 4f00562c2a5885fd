"""From a first datagram to a `Connection`: what `Dialer` and `Listener` have in common.

    client                                   server
    HELLO (no cookie)              ->
                                   <-        COOKIE
    HELLO (cookie), Noise 1        ->
                                   <-        CHALLENGE (connection id), Noise 2
    PROOF, Noise 3 (credentials)   ->
                                   <-        sealed packets

Only the client repeats itself. Whether it may stay is for the layer above, which can say why not
over the connection itself. If its packets later come from another address, the server answers
there with MOVED and a cookie, and follows once that has come back in a sealed packet.
"""

import unicodedata
from collections.abc import Callable

from tickwire.transport.noise import stretch

Entropy = Callable[[int], bytes]

PROTOCOL_VERSION = 1
HELLO, COOKIE, CHALLENGE, PROOF, OTHER_VERSION, MOVED = (bytes([n]) for n in range(1, 7))
MAGIC = b"TW"
PROLOGUE = b"tickwire" + bytes([PROTOCOL_VERSION])
HELLO_BYTES = 128
"""Longer than any answer to it."""
ECHO_BYTES = 8
ID_BYTES = 3


def password_key(password: str, server_key: bytes) -> bytes:
    return stretch(unicodedata.normalize("NFKC", password).encode(), server_key)
