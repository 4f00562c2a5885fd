"""Pings servers over UDP, all at once."""

import contextlib
import secrets
import selectors
import socket
from collections.abc import Sequence

from tickwire.net import clock, udp
from tickwire.net.address import Address, ip_version
from tickwire.transport import handshake
from tickwire.transport.handshake import NONCE_BYTES

_TRIES = 3


def ping(
    addresses: Sequence[Address], seconds: float = 1.0, secret: bytes | None = None
) -> list[float | None]:
    """The round trip to each IP address, or None. Blocks for up to `seconds`.

    With a `secret`, only an answer from a server that knows it counts.
    """
    found: list[float | None] = [None] * len(addresses)
    sent: dict[bytes, tuple[int, float]] = {}
    with contextlib.ExitStack() as stack:
        selector, sockets = stack.enter_context(selectors.DefaultSelector()), {}
        for version, family in ((4, socket.AF_INET), (6, socket.AF_INET6)):
            with contextlib.suppress(OSError):  # this machine may have no IPv6
                sockets[version] = stack.enter_context(udp.open_socket(family))
                selector.register(sockets[version], selectors.EVENT_READ, sockets[version])
        for _ in range(_TRIES):
            for at, address in enumerate(addresses):
                if found[at] is None and (sock := sockets.get(ip_version(address.host))):
                    sent[nonce := secrets.token_bytes(NONCE_BYTES)] = at, clock.now()
                    udp.send(sock, sock, [(handshake.ping(nonce), (address.host, address.port))])
            until = clock.now() + seconds / _TRIES
            while None in found and (left := until - clock.now()) > 0:
                for key, _ in selector.select(left):
                    for answer, _ in udp.receive(key.data, len(sent)):
                        nonce = answer[1:][:NONCE_BYTES]
                        is_trusted = not secret or answer == handshake.pong(nonce, secret)
                        if nonce in sent and is_trusted:
                            at, began = sent.pop(nonce)
                            found[at] = found[at] or clock.now() - began
    return found
