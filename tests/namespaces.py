"""A network of one's own, with nothing but loopback in it."""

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

    def __init__(self):
        outside = _current()
        _call("unshare", _NEW_NETWORK)
        self._handle = _current()
        _call("setns", outside, _NEW_NETWORK)
        os.close(outside)
        with self.entered():
            ip("link set lo up")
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
