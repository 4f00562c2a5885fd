"""Running another Python program for a command, which it does not outlive."""

import subprocess
import sys
from typing import Any

from tickwire.tools.cli import supervisor


class Supervised:
    """A child Python process, run under `supervisor` so that it ends when its parent does.

    It is not sent the terminal's Ctrl-C. `options` are those of `subprocess.Popen`.
    On POSIX it is in a new session. In a mere process group, reading the terminal would suspend it.
    """

    def __init__(self, arguments: list[str], **options: Any) -> None:
        command = [sys.executable, "-P", supervisor.__file__, sys.executable, *arguments]
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            options["start_new_session"] = True
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, **options)

    def stop(self) -> None:
        """Returns at once. The program is sent SIGTERM, and is killed three seconds later."""
        assert self.process.stdin
        self.process.stdin.close()

    def close(self) -> None:
        self.stop()
        self.process.wait()
