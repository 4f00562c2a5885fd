"""Networks of one's own, with nothing in them but loopback and the cables that a test lays."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys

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

    def drop(self, what):
        """A firewall against what comes in, such as "udp dport 7777"."""
        rules = f"table inet f {{ chain i {{ type filter hook input priority 0; {what} drop; }}; }}"
        with self.entered():
            subprocess.run(["nft", rules], check=True)


class Switch(Namespace):
    """A bridge, to which machines are joined by cables."""

    def __init__(self):
        super().__init__()
        self._cables = 0
        self.run("link add switch type bridge", "link set switch up")

    def plug(self, machine, address):
        self._cables += 1
        here, there = f"port{self._cables}", f"eth{address.split('.')[2]}"
        self.run(
            f"link add {here} type veth peer name {there} netns {machine.path}",
            f"link set {here} master switch up",
        )
        machine.run(f"address add {address} dev {there}", f"link set {there} up")
        return machine
