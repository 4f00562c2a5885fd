"""A real NATS server, on loopback."""

import re
import shutil
import subprocess

import pytest
from support import play_until

PROGRAM = shutil.which("nats-server")
needed = pytest.mark.skipif(not PROGRAM, reason="needs nats-server")


class Nats:
    def __init__(self, folder, *options, jetstream=True):
        self._options = [*map(str, options), *(["-js", "-sd", str(folder)] if jetstream else [])]
        self._log, self.port = folder / "nats.log", -1
        self.start()
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self):
        self._log.write_text("")
        where = ["-a", "127.0.0.1", "-p", str(self.port), "-l", str(self._log)]
        self._process = subprocess.Popen([PROGRAM, *where, *self._options])
        play_until(lambda: "Server is ready" in self._log.read_text())
        self.port = int(re.search(r"client connections on \S+:(\d+)", self._log.read_text())[1])

    def close(self):
        self._process.kill()
        self._process.wait()
