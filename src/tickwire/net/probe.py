"""Finds out what answers at an address: the handshake, up to where the server proves its key.

The last message is never sent, so the game sees no player.
"""

import secrets
import time
from collections.abc import Sequence

from tickwire.net.identity import Identity
from tickwire.transport.client_handshake import ANSWER_TIMEOUT, ClientHandshake
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Disconnected
from tickwire.transport.noise import NoiseSuite

_POLL = 0.001


class HandshakeProbe:
    """One attempt at the handshake, which ends with the server's `key` or an `error`."""

    def __init__(self, port: ClientTransport) -> None:
        self.port = port
        self.key = b""
        self.error: Disconnected | None = None
        self.handshake = ClientHandshake(
            secrets.token_bytes, NoiseSuite(Identity().secret), b"", None, None, ANSWER_TIMEOUT
        )
        self.handshake.on_stream = port.kind != "udp"

    def update(self) -> None:
        port, handshake, openings = self.port, self.handshake, self.port.openings
        try:
            for datagram in port.receive():
                handshake.handle_packet(datagram, port.now())
            if handshake.connection:
                self.key = handshake.server_key
                return
            if port.path is None:
                return
            if port.openings != openings:
                handshake.ask_again()
            for datagram in handshake.poll_packets(port.now()):
                port.send(datagram)
        except Disconnected as error:
            self.error = error


def probe_all(transports: Sequence[ClientTransport]) -> list[HandshakeProbe]:
    """Probe all the transports at once. Blocks until each has ended, and closes them."""
    probes = [HandshakeProbe(transport) for transport in transports]
    try:
        while waiting := [each for each in probes if not (each.key or each.error)]:
            for each in waiting:
                each.update()
            time.sleep(_POLL)
    finally:
        for transport in transports:
            transport.close(lambda: True)
    return probes
