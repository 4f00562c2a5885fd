"""Real Chromium. It calls outside addresses by itself, so where it can, it gets no network."""

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from paths import ROOT
from websockets.sync.client import connect

TOOLS = ROOT / "build" / "browser" / "node_modules"
PYODIDE = Path(os.environ.get("TICKWIRE_PYODIDE", TOOLS / "pyodide"))
PROGRAM = shutil.which("chromium")
QUIET = [
    "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE localhost,EXCLUDE 127.0.0.1,EXCLUDE 192.0.2.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
]

needed = pytest.mark.skipif(
    not (PROGRAM and PYODIDE.exists()), reason="needs chromium, and 'make browser-tools'"
)


class Tab:
    """Driven through the DevTools protocol alone, since Playwright never lets a tab be hidden."""

    def __init__(self, link, url):
        self._link, self._numbers = link, itertools.count()
        self._target = self._call("Target.createTarget", url=url)["targetId"]
        attached = self._call("Target.attachToTarget", targetId=self._target, flatten=True)
        self._session = {"sessionId": attached["sessionId"]}

    def _call(self, method, session=(), **params):
        number = next(self._numbers)
        self._link.send(
            json.dumps({"id": number, "method": method, "params": params, **dict(session)})
        )
        while (answer := json.loads(self._link.recv(120))).get("id") != number:
            pass
        return answer.get("result", {})

    def evaluate(self, expression):
        options = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        return (
            self._call("Runtime.evaluate", self._session, **options).get("result", {}).get("value")
        )

    def wait_for(self, expression):
        end = time.monotonic() + 90
        while self.evaluate(f"!!({expression})") is not True:
            assert time.monotonic() < end, f"never: {expression}"
            time.sleep(0.1)

    def hide(self):
        self._call("Target.createTarget", url="about:blank")
        self.wait_for("document.hidden")

    def freeze(self):
        self._call("Page.setWebLifecycleState", self._session, state="frozen")

    def show(self):
        self._call("Page.setWebLifecycleState", self._session, state="active")
        self._call("Target.activateTarget", targetId=self._target)
        self.wait_for("!document.hidden")


@contextlib.contextmanager
def plain_tab(url, profile):
    command = [PROGRAM, "--headless", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    command += [*QUIET, *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = (re.search(r"ws://\S+", line) for line in process.stderr)
            with connect(next(filter(None, said))[0], proxy=None) as link:
                yield Tab(link, url)
        finally:
            process.terminate()
