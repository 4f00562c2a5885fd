"""Networks of one's own, with nothing in them but loopback and the cables that a test lays."""

import contextlib
import ctypes
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ELSEWHERE = "192.0.2.1"
"""An address in that network which a server does not take for its own machine."""
_NEW_NETWORK = 0x40000000


def can_isolate():
    if sys.platform != "linux" or not (shutil.which("ip") and shutil.which("unshare")):
        return False
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


def _call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


class Namespace:
    """Threads, processes and sockets stay in the network in which they were made."""

    def __init__(self, elsewhere=False):
        outside = _current()
        _call("unshare", _NEW_NETWORK)
        self._handle = _current()
        _call("setns", outside, _NEW_NETWORK)
        os.close(outside)
        with self.entered():
            ip("link set lo up")
            if elsewhere:
                ip(f"address add {ELSEWHERE}/32 dev lo")

    @contextlib.contextmanager
    def entered(self):
        outside = _current()
        _call("setns", self._handle, _NEW_NETWORK)
        try:
            yield
        finally:
            _call("setns", outside, _NEW_NETWORK)
            os.close(outside)

    def close(self):
        os.close(self._handle)

    @property
    def path(self):
        """By which `ip` can name it."""
        return f"/proc/{os.getpid()}/fd/{self._handle}"

    def run(self, *commands):
        """Each is the arguments of one `ip`."""
        with self.entered():
            for words in commands:
                ip(words)

    def command(self, *words):
        with self.entered():
            subprocess.run(words, check=True, capture_output=True)

    def chain(self, table, kind, hook, *rules):
        body = "; ".join((f"type {kind} hook {hook} priority 0", *rules))
        self.command("nft", f"table inet {table} {{ chain {hook} {{ {body}; }}; }}")

    def drop(self, what, hook="input"):
        """A firewall against such as "udp dport 7777", until `undrop`."""
        self.chain("firewall", "filter", hook, f"{what} drop")

    def undrop(self):
        self.command("nft", "delete table inet firewall")


class Switch(Namespace):
    """A bridge, to which machines are joined by cables."""

    def __init__(self):
        super().__init__()
        self._cables = 0
        self.run("link add switch type bridge", "link set switch up")

    def plug(self, machine, address, there=None):
        self._cables += 1
        here, there = f"port{self._cables}", there or f"eth{address.split('.')[2]}"
        self.run(
            f"link add {here} type veth peer name {there} netns {machine.path}",
            f"link set {here} master switch up",
        )
        machine.run(f"address add {address} dev {there}", f"link set {there} up")
        return machine


class Internet(contextlib.ExitStack):
    """Machines with public addresses, and homes behind routers."""

    def __init__(self, joined_to=None):
        super().__init__()
        self._core = joined_to._core if joined_to else self._own(Switch())
        self._numbers = joined_to._numbers if joined_to else itertools.count(1)

    def _own(self, namespace):
        return self.enter_context(contextlib.closing(namespace))

    def machine(self):
        machine = self._own(Namespace())
        machine.number = next(self._numbers)
        machine.address = f"203.0.113.{machine.number}"
        return self._core.plug(machine, f"{machine.address}/24", "wan")

    def home(self, nat="masquerade", machines=1, ipv6=False):
        """Its router drops what nobody asked for. All homes have the same private network."""
        router, lan = self.machine(), self._own(Switch())
        lan.plug(router, "192.168.1.1/24", "lan")
        with router.entered():
            for setting in ("ipv4/ip_forward", "ipv6/conf/all/forwarding"):
                Path("/proc/sys/net", setting).write_text("1")
        router.chain("router", "nat", "postrouting", f"meta nfproto ipv4 oifname wan {nat}")
        for hook in ("input", "forward"):
            unasked = "iifname wan meta l4proto { udp, tcp } ct state new drop"
            router.chain("router", "filter", hook, unasked)
        inside = [
            lan.plug(self._own(Namespace()), f"192.168.1.{4 * router.number + n}/24", "eth")
            for n in range(machines)
        ]
        for machine in inside:
            machine.router = router
            machine.run("route add default via 192.168.1.1")
        if ipv6:
            self._add_ipv6(router, inside)
        return inside

    def _add_ipv6(self, router, inside):
        prefix = f"2001:db8:{router.number}"
        router.run(
            f"address add 2001:db8::{router.number}/64 dev wan nodad",
            f"address add {prefix}::1/64 dev lan nodad",
            *(
                f"route add 2001:db8:{n}::/64 via 2001:db8::{n}"
                for n in (router.number - 1, router.number + 1)
            ),
        )
        for n, machine in enumerate(inside, 2):
            machine.run(
                f"address add {prefix}::{n}/64 dev eth nodad", f"route add default via {prefix}::1"
            )
