"""Floods a server of our own on loopback, while sixteen play and one more tries to join.

The server, the players and the flood each have a process. All come from 127.0.0.1, so the flood
shares its address with those whom it is meant to crowd out.
"""

import enum
import itertools
import random
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np

import tickwire as tw
from tickwire.net import clock, udp
from tickwire.net.address import Address
from tickwire.tools.bench.child_processes import child
from tickwire.tools.bench.crowd import CrowdSetup, PacedServer, play_clients
from tickwire.tools.bench.crowd_game import CLIENTS, ENTITIES, crowd_at
from tickwire.transport import handshake
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.packets import MAX_DATAGRAM

PLAYERS, TICK_RATE = 16, 60
_SOCKETS = 64
_SETTLE_SECONDS = 2.0


class FloodKind(enum.StrEnum):
    QUIET = "quiet"
    JUNK = "junk"
    """Random bytes of any length."""
    HELLOS = "hellos"
    """First packets, as from forged addresses: each asks for a cookie."""
    HANDSHAKES = "handshakes"
    """From sockets that return their cookies, and so ask for key exchanges."""


@dataclass
class FloodResult:
    datagrams_a_second: float
    """This counts those that reached the server, apart from the players' own."""
    key_exchanges_a_second: float
    tick_ms_median: float
    tick_ms_p99: float
    late_ms_median: float
    late_ms_p99: float
    """How long after its time a tick began."""
    ticks_given_up: int
    server_cpu: float
    """As a share of a core."""
    inputs_on_time: float
    still_connected: int
    violations: int
    join_seconds: float | None


def _hello(key: bytes, cookie: bytes) -> bytes:
    start = handshake.HELLO + handshake.MAGIC + bytes([handshake.PROTOCOL_VERSION])
    return (start + key + cookie).ljust(handshake.HELLO_BYTES, b"\0")


def _datagrams(kind: FloodKind, sock: socket.socket, rng: random.Random) -> Iterator[bytes]:
    while kind is FloodKind.JUNK:
        yield rng.randbytes(rng.randrange(MAX_DATAGRAM + 100))
    keys: dict[bytes, bytes] = {}
    while True:
        key = rng.randbytes(KEY_BYTES)
        keys = dict(list(keys.items())[-8:]) | {key[: handshake.ECHO_BYTES]: key}
        yield _hello(key, rng.randbytes(COOKIE_BYTES))
        for reply, _ in udp.receive(sock, 2) if kind is FloodKind.HANDSHAKES else ():
            echo, cookie = reply[1:-COOKIE_BYTES], reply[-COOKIE_BYTES:]
            if reply.startswith(handshake.COOKIE) and echo in keys:
                yield _hello(keys[echo], cookie)


def _flood(pipe: Connection, kind: FloodKind, invite: str, rate: float, seconds: float) -> None:
    """Says when it begins, and at the end how long the newcomer took to join."""
    rng, target = random.Random(1), ("127.0.0.1", Address.parse(invite).port)
    sockets = [udp.open_socket(socket.AF_INET) for _ in range(_SOCKETS)]
    sources = itertools.cycle([(sock, _datagrams(kind, sock, rng)) for sock in sockets])
    game, newcomer, joined, sent = crowd_at(TICK_RATE), None, None, 0
    pipe.send(None)
    began = frame = clock.now()
    while (elapsed := clock.now() - began) < seconds:
        for _ in range(0 if kind is FloodKind.QUIET else min(int(elapsed * rate) - sent, 1000)):
            sock, datagrams = next(sources)
            udp.send(sock, sock, [(next(datagrams), target)])
            sent += 1
        if elapsed > seconds / 2 and clock.now() >= frame:
            newcomer, frame = newcomer or tw.connect(game, invite), clock.now() + 1 / TICK_RATE
            newcomer.update()
            joined = joined or (elapsed - seconds / 2 if newcomer.connected else None)
        time.sleep(0.0005)
    pipe.send(joined)


def flood(kind: FloodKind, rate: float, seconds: float) -> FloodResult:
    setup = CrowdSetup(PLAYERS / CLIENTS, rate=TICK_RATE)
    with PacedServer(crowd_at(TICK_RATE), setup.clock()) as server:
        game, ticks = server.game, []
        game.prepare(PLAYERS * ENTITIES // CLIENTS, 0, setup.seed)
        with child(play_clients, setup, server.local_invite) as players:
            server.serve_until(lambda: len(game.players) == PLAYERS or players.poll())
            server.serve_for(_SETTLE_SECONDS)
            regulars = game.players
            with child(_flood, kind, server.local_invite, rate, seconds) as pipe:
                server.serve_until(pipe.poll)
                pipe.recv()
                server.tick_watchers.append(lambda *times: ticks.append(times))
                before, inputs = server.stats, server.counts(regulars)
                began, cpu = clock.now(), time.process_time()
                server.serve_until(pipe.poll)
                elapsed, cpu = clock.now() - began, time.process_time() - cpu
                after, (used, missed, _) = server.stats, server.counts(regulars) - inputs
                server.tick_watchers.clear()
                joined = pipe.recv()
            staying = sum(player.connected for player in regulars)
    (took, late), (slow, very_late) = np.percentile(ticks, [50, 99], axis=0) * 1000
    return FloodResult(
        datagrams_a_second=max(after.datagrams_in - before.datagrams_in - int(used), 0) / elapsed,
        key_exchanges_a_second=(after.handshakes - before.handshakes) / elapsed,
        tick_ms_median=float(took),
        tick_ms_p99=float(slow),
        late_ms_median=float(late),
        late_ms_p99=float(very_late),
        ticks_given_up=after.ticks_given_up - before.ticks_given_up,
        server_cpu=cpu / elapsed,
        inputs_on_time=float(used / (used + missed)),
        still_connected=staying,
        violations=sum(after.violations.values()),
        join_seconds=joined,
    )
