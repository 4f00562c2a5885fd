"""What a benchmark over real sockets needs of the operating system."""

import contextlib
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import psutil

from tickwire.cluster.processes import start_process


@contextlib.contextmanager
def child(function: Callable[..., None], *args: Any) -> Iterator[Connection]:
    """Run `function(pipe, *args)` in a new process, which does not outlive the block."""
    ours, theirs = multiprocessing.Pipe()
    process = start_process("tickwire child", _until_hung_up, function, theirs, *args)
    theirs.close()
    try:
        with ours:
            yield ours
        process.join(3)
    finally:
        process.kill()


def _until_hung_up(function: Callable[..., None], *args: Any) -> None:
    with contextlib.suppress(EOFError, ConnectionError):
        function(*args)


def resident_bytes() -> int:
    """The memory that this process uses."""
    return psutil.Process().memory_info().rss


def allow_sockets(count: int) -> None:
    """Each client has a socket, and Unix may allow a process only 256 or 1,024 files at first."""
    if sys.platform != "win32":
        import resource

        needed, (soft, hard) = 2 * count + 64, resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= hard < needed:
            raise OSError(f"{count:,} clients need {needed:,} open files; the limit is {hard:,}")
        if 0 <= soft < needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
