"""Plays a small game over UDP and over the kernel's own TCP, under loss, and prints the stalls.

    sudo python benchmarks/stalls.py [--seconds N] [--json]

It needs Linux and iproute2. The server and the clients are in two new network namespaces, joined
by a pair of TUN devices between which this script delays and drops IP packets.
"""

import argparse
import contextlib
import ctypes
import fcntl
import itertools
import json
import math
import os
import random
import select
import struct
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

import tickwire as tw
from tickwire.testing import Link
from tickwire.testing.pipes import LinkPipe, Mailbox
from tickwire.tools.bench.child_processes import child

LINKS = {
    "100 ms": lambda: Link(rtt=0.1),
    "100 ms, 0.5% loss": lambda: Link(rtt=0.1, jitter=0.005, loss=0.005),
    **{name: lambda name=name: Link.named(name) for name in ("typical", "bad", "awful")},
}
CLIENTS_EACH, FRAME, STALL, WARM_UP = 3, 1 / 60, 0.15, 5
NEW_NETWORK, SET_INTERFACE, TUN_WITHOUT_HEADER = 0x40000000, 0x400454CA, 0x1001


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)


class Ship(tw.Entity):
    x: float = tw.field(step=0.01)

    def control(self, controls: Controls, dt: float) -> None:
        self.x += controls.dx * 5 * dt


class Rock(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def step(self, dt: float) -> None:
        self.x += self.game.random.uniform(-5, 5) * dt
        self.y += self.game.random.uniform(-5, 5) * dt


class Field(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Ship, Rock)

    def on_start(self) -> None:
        for _ in range(50):
            self.world.spawn(Rock())

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Ship(), owner=player)


def new_network(address: str) -> int:
    """Move this thread to a network whose only way out is the device that is returned."""
    if ctypes.CDLL(None).unshare(NEW_NETWORK):
        sys.exit("error: cannot make a network namespace; run this as root")
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, SET_INTERFACE, struct.pack("16sH22x", b"lossy", TUN_WITHOUT_HEADER))
    for words in (
        "link set lossy up",
        f"address add {address}/32 dev lossy",
        "route add 192.0.2.0/24 dev lossy congctl cubic",  # what most machines use
    ):
        subprocess.run(["ip", *words.split()], check=True)
    return device


def serve_and_relay(pipe: Connection, name: str) -> None:
    """The clients' process enters this one's network, which is the second that it makes."""
    near = new_network("192.0.2.1")
    server = tw.Server(Field, 7777, public=True, address="192.0.2.1").start()
    far, link, rng = new_network("192.0.2.2"), LINKS[name](), random.Random(1)
    pipe.send(f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net")
    ways = [
        (source, target, LinkPipe(way, rng, time.perf_counter()), Mailbox())
        for source, target, way in ((near, far, link.down), (far, near, link.up))
    ]
    while not pipe.poll():
        select.select([near, far], [], [], 0.001)
        now = time.perf_counter()
        for source, target, way, mailbox in ways:
            with contextlib.suppress(BlockingIOError):
                while packet := os.read(source, 2048):
                    mailbox.post(packet, way.arrivals(packet, now))
            for packet in mailbox.collect(now):
                os.write(target, packet)
    server.stop()


class Watch:
    """Notes when one client's snapshots come. A client that is disconnected starts again."""

    def __init__(self, scheme: str) -> None:
        self.address = f"{scheme}://192.0.2.1:7777"
        self.client = tw.connect(Field, self.address)
        self.reset()

    def reset(self) -> None:
        self.news: list[float] = []
        self.delays: list[float] = []
        self.newest = self.frames = self.starved = self.corrections = 0

    def frame(self, now: float) -> None:
        before = self.client.stats
        try:
            self.client.update(Controls(dx=math.sin(now * 7)))
        except tw.Disconnected:
            self.client = tw.connect(Field, self.address)
        if (after := self.client.stats).frames:
            self.frames += 1
            self.starved += after.starved_frames - before.starved_frames
            self.corrections += after.corrections - before.corrections
            self.delays.append(after.lead + after.interpolation_delay)
            newest = round(self.client.view.time + after.interpolation_delay * Field.tick_rate)
            self.news += [now] * (newest > self.newest)
            self.newest = newest


def summary(watches: list[Watch], seconds: float, end: float) -> dict[str, Any]:
    gaps = [b - a for each in watches for a, b in itertools.pairwise([*each.news, end])]
    frames, minutes = max(sum(each.frames for each in watches), 1), len(watches) * seconds / 60
    delays = sorted(delay for each in watches for delay in each.delays) or [0]
    return {
        "stalls_a_minute": round(sum(gap > STALL for gap in gaps) / minutes, 1),
        "longest_ms": round(1000 * max(gaps, default=seconds)),
        "starved_percent": round(100 * sum(each.starved for each in watches) / frames, 1),
        "corrections_a_minute": round(sum(each.corrections for each in watches) / minutes),
        "others_behind_ms": round(1000 * delays[len(delays) // 2]),
    }


def measure(name: str, seconds: float) -> dict[str, Any]:
    with child(serve_and_relay, name) as pipe:
        if ctypes.CDLL(None).setns(os.open(pipe.recv(), os.O_RDONLY), NEW_NETWORK):
            sys.exit("error: cannot enter the clients' network")
        groups = {scheme: [Watch(scheme) for _ in range(CLIENTS_EACH)] for scheme in ("udp", "tcp")}
        watches = [each for group in groups.values() for each in group]
        for length in (WARM_UP, seconds):
            for each in watches:
                each.reset()
            began = due = time.perf_counter()
            while (now := time.perf_counter()) < began + length:
                for each in watches:
                    each.frame(now)
                due = max(due + FRAME, now)
                time.sleep(max(due - time.perf_counter(), 0))
        for each in watches:
            each.client.close()
    return {scheme: summary(group, seconds, now) for scheme, group in groups.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60, help="on each link")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    results = {name: measure(name, options.seconds) for name in LINKS}
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for name, by_scheme in results.items():
        for scheme, result in by_scheme.items():
            print(f"{name}, {scheme}:", ", ".join(f"{k} {v}" for k, v in result.items()))


if __name__ == "__main__":
    main()
