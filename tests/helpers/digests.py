"""Digests that must be the same on every machine. This also runs in a browser."""

import hashlib
import json
import random
import struct

from fuzz.kitchen import Kitchen, play

import tickwire as tw
from tickwire.client.core import ClientCore
from tickwire.client.server_link import Connector
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.plaintext import PlaintextSuite

RANGES = {
    "sin": [(-10, 10), (-1e5, 1e5), (1e6, 1e300), (-1e-5, 1e-5)],
    "cos": [(-10, 10), (-1e7, 1e7)],
    "tan": [(-10, 10)],
    "asin": [(-1, 1)],
    "acos": [(-1, 1), (0.999, 1)],
    "atan": [(-3, 3), (-1e6, 1e6)],
    "atan2": [(-5, 5)],
    "exp": [(-1, 1), (-700, 700)],
    "tanh": [(-0.5, 0.5), (-25, 25)],
    "log": [(0.5, 2), (1e-300, 1e300), (0.999, 1.001)],
    "log2": [(0.1, 1e6)],
    "log10": [(0.1, 1e6)],
    "pow": [(0.01, 3), (0.5, 30)],
    "hypot": [(-9, 9), (1e200, 1e300), (1e-300, 1e-200)],
}


def cases(name):
    rng, count = random.Random(name), 2 if name in ("atan2", "pow", "hypot") else 1
    return [
        [rng.uniform(*span) for _ in range(count)] for span in RANGES[name] for _ in range(1500)
    ]


def of_math():
    results = [getattr(tw.math, name)(*arguments) for name in RANGES for arguments in cases(name)]
    return hashlib.sha256(struct.pack(f"<{len(results)}d", *results)).hexdigest()[:16]


def core_on(transport):
    return ClientCore(
        Connector(
            Kitchen, lambda *_: transport, random.Random(1).randbytes, PlaintextSuite(bytes(32))
        )
    )


class Script(ClientTransport):
    """A transport that plays back what a client once received, frame by frame."""

    name, kind = "a script", "websocket"

    def __init__(self):
        self.digest, self.time = hashlib.sha256(), 0.0
        self.send = self.digest.update

    def now(self):
        return self.time

    def receive(self):
        return [bytes.fromhex(packet) for packet in self.packets]


def of_a_match(frames):
    """Of every packet that the client sends, and of every value that it shows, to the last bit."""
    transport = Script()
    client = tw.Client(core_on(transport))
    for transport.time, transport.openings, transport.packets in json.loads(frames):
        client.update(play(client))
        for entity in client.view.all(tw.Entity):
            values = [getattr(entity, field.name) for field in entity._tw_shape.sent]
            transport.digest.update(repr([entity.id, *values]).encode())
    assert client.connected
    return transport.digest.hexdigest()
