"""Runs another Python program for a command, and sees that it does not outlive that command.

As a script, this file runs the program in its arguments, and ends it once standard input is closed.
The system closes that pipe however the parent dies, even by SIGKILL. The watching is done in a
process of its own because the program may be a user's script, which may hang or ignore SIGTERM.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from typing import Any

import psutil

PATIENCE = 3.0
_LISTING_INTERVAL = 0.5


class Supervised:
    """A child Python process, run under `supervise` so that it ends when its parent does.

    It is not sent the terminal's Ctrl-C. `options` are those of `subprocess.Popen`.
    On POSIX it is in a new session. In a mere process group, reading the terminal would suspend it.
    """

    def __init__(self, arguments: list[str], patience: float = PATIENCE, **options: Any) -> None:
        command = [sys.executable, "-P", __file__, str(patience), sys.executable, *arguments]
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            options["start_new_session"] = True
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, **options)

    def stop(self) -> None:
        """Returns at once. The program is sent SIGTERM, and is killed `patience` seconds later."""
        assert self.process.stdin
        self.process.stdin.close()

    def close(self) -> None:
        self.stop()
        self.process.wait()


def supervise(patience: float, command: list[str]) -> int:
    """Returns the command's exit status, as a shell would give it."""
    done = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: done.set())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def watch_parent() -> None:
        os.read(0, 1)
        done.set()

    def watch_child() -> None:
        child.wait()
        done.set()

    for watch in (watch_parent, watch_child):
        threading.Thread(target=watch, daemon=True).start()
    # An orphan is no longer listed as a descendant. Its process group finds it, but Windows has no
    # such groups and a process may leave its own, so descendants are also noted as they appear.
    descendants: set[psutil.Process] = set()
    while True:
        is_done = done.wait(_LISTING_INTERVAL)
        descendants = {process for process in descendants if process.is_running()}
        descendants.update(psutil.Process().children(recursive=True))
        if is_done:
            break
    child.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(patience)
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):  # The group may be empty.
            os.killpg(child.pid, signal.SIGKILL)
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.kill()
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(supervise(float(sys.argv[1]), sys.argv[2:]))
