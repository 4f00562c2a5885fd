"""Commands as processes: what reaches standard output, and what is left when they are stopped."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest
from paths import HELPERS
from support import play_until, tickwire

import tickwire as tw
from tickwire.demos.saucers.game import Saucers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs libc and process groups")

ARENA = (HELPERS / "arena.py").read_text()
NOISY = """
import atexit, ctypes, os, subprocess, sys
import pygame
print("by print")
print("by the first stream", file=sys.__stdout__)
os.write(1, b"by the descriptor\\n")
ctypes.CDLL(None).puts(b"by C")
subprocess.run(["echo", "by a child"])
atexit.register(print, "at exit")

class Noisy(Arena):
    def on_start(self):
        print("while running", flush=True)
"""
HANGING = """
import time

class Hanging(Arena):
    def on_join(self, player):
        print("hanging", flush=True)
        time.sleep(100)
"""
STUBBORN_CLIENT = """
import signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen(["sleep", "100"])
print("playing")
time.sleep(100)
"""
INTERRUPTS_A_HELPER = """
import signal, subprocess

def interrupt_helpers():
    ends = []
    for number in (signal.SIGINT, signal.SIGTERM):
        helper = subprocess.Popen(["sleep", "20"])
        helper.send_signal(number)
        ends.append(helper.wait())
    print("blocked", signal.pthread_sigmask(signal.SIG_BLOCK, []), "ends", ends, flush=True)
"""
ORDINARY_SIGNALS = "blocked set() ends [-2, -15]"
CRASHING_CLIENT = """
import subprocess, time
detached = subprocess.Popen(["sleep", "100"], start_new_session=True)
time.sleep(2)
print("helpers", subprocess.Popen(["sleep", "100"]).pid, detached.pid)
raise SystemExit("crash")
"""


@pytest.fixture
def project(tmp_path):
    for name, text in {"game": ARENA, "noisy": ARENA + NOISY, "hanging": ARENA + HANGING}.items():
        (tmp_path / f"{name}.py").write_text(text)
    (tmp_path / "play.py").write_text(STUBBORN_CLIENT)
    return tmp_path


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.processes)


@pytest.mark.parametrize(
    "command",
    [
        "bots noisy:Noisy --port 0 --count 1 --seconds 0.1",
        slow("check noisy:Noisy --seconds 0.1"),
        slow("lab noisy:Noisy --link perfect --seconds 1"),
    ],
)
def test_what_a_game_prints_goes_to_stderr_with_json(project, command):
    result = tickwire(*command.split(), "--json", cwd=project)
    assert json.loads(result.stdout)
    for words in ("pygame", *re.findall(r'"((?:by|at|while) [\w ]+)', NOISY)):
        assert words in result.stderr


class Command:
    """It has a process group of its own, as in a shell. A variable marks all that it starts."""

    def __init__(self, folder, line, program=(sys.executable, "-m", "tickwire")):
        self._output = folder / "output"
        environment = {k: v for k, v in os.environ.items() if not re.search("DISPLAY|SDL", k)}
        environment["STARTED_FOR"] = self._mark = str(folder)
        with self._output.open("w") as file:
            options = {"cwd": folder, "env": environment, "stdout": file, "stderr": file}
            self.process = psutil.Popen([*program, *line.split()], process_group=0, **options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.survivors():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if process.environ().get("STARTED_FOR") == self._mark:
                    found.append(process)
        return found

    def wait_for(self, words="", processes=1):
        play_until(
            lambda: re.search(words, self.output) and len(self.survivors()) >= processes, limit=90
        )

    def ends_cleanly_on(self, number):
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        play_until(lambda: self.process.poll() is not None and not self.survivors(), limit=40)
        assert not re.search("Traceback|KeyboardInterrupt|Fatal", self.output), self.output


DEV = "dev game:Arena --port 0"


@pytest.mark.parametrize("name", ["SIGKILL", slow("SIGINT"), slow("SIGTERM"), slow("SIGHUP")])
def test_dev_leaves_nothing_running(project, name):
    if name == "SIGKILL":  # to spare the wait for one that ignores SIGTERM
        (project / "play.py").write_text(STUBBORN_CLIENT.replace("SIG_IGN", "SIG_DFL"))
    with Command(project, DEV) as dev:
        dev.wait_for("(?s)playing.*playing")
        dev.ends_cleanly_on(signal.Signals[name])


SLOW_TO_STOP = """
import asyncio

class Slow(Arena):
    async def on_stop(self):
        await asyncio.sleep(5)
        print("all is saved")
"""


@pytest.mark.processes
def test_dev_lets_its_server_finish_async_work(project):
    (project / "slow.py").write_text(ARENA + SLOW_TO_STOP)
    with Command(project, "dev slow:Slow --port 0 --clients 0") as dev:
        dev.wait_for("Serving")
        dev.ends_cleanly_on(signal.SIGINT)
        assert re.search("(?s)still finishing.*all is saved", dev.output)


def test_devs_client_has_ordinary_signals_and_its_helpers_end_when_it_crashes(project):
    (project / "play.py").write_text(INTERRUPTS_A_HELPER + "interrupt_helpers()" + CRASHING_CLIENT)
    with Command(project, DEV + " --clients 1") as dev:
        dev.wait_for("crash")
        assert ORDINARY_SIGNALS in dev.output
        helpers = set(map(int, re.search(r"helpers (\d+) (\d+)", dev.output).groups()))
        play_until(lambda: not helpers & {process.pid for process in dev.survivors()})
        dev.ends_cleanly_on(signal.SIGINT)


@pytest.mark.processes
@pytest.mark.parametrize(
    "line", ["check signals:Signals", "serve signals:Signals --port 0 --workers 1"]
)
def test_a_game_in_a_child_process_has_ordinary_signals(project, line):
    game = "class Signals(Arena):\n    def on_start(self):\n        interrupt_helpers()\n"
    (project / "signals.py").write_text(source := ARENA + INTERRUPTS_A_HELPER + game)
    exec(source, scope := {"__name__": "signals"})
    with Command(project, line) as command:
        command.wait_for("Serving|ends")
        if address := re.search(r"127.0.0.1:\d+", command.output):
            with tw.connect(scope["Signals"], address[0]) as client:
                play_until(lambda: "ends" in command.output, client, limit=90)
        command.wait_for(r"ends .*\]")
        assert ORDINARY_SIGNALS in command.output
        command.ends_cleanly_on(signal.SIGINT)


@pytest.mark.skipif(sys.platform != "linux", reason="reads which libraries have been loaded")
@pytest.mark.parametrize("as_script", [False, True])
def test_ctrl_c_while_the_command_is_importing(project, as_script):
    (project / "tickwire").write_text("from tickwire.tools.cli import main\nmain()")
    program = (sys.executable, "tickwire") if as_script else (sys.executable, "-m", "tickwire")
    with Command(project, DEV, program) as dev:
        play_until(lambda: "numpy" in Path(f"/proc/{dev.process.pid}/maps").read_text())
        dev.ends_cleanly_on(signal.SIGINT)


@pytest.mark.parametrize(
    ("arguments", "before"),
    [
        ("-m mine tickwire", ""),
        ("-m mine", "sys.argv += ['--fullscreen', '--x', '--y']"),
        ("-m mine tickwire", "sys.argv.pop()"),
        slow("bin/tickwire", "del sys.argv"),
        slow("-m mine", "sys.argv[0] = 'tickwire'"),
        slow("bin/tickwire", ""),
    ],
)
def test_importing_the_package_leaves_ctrl_c_alone(tmp_path, arguments, before):
    start, interrupt = f"import signal, sys\n{before}\nimport tickwire\n", "signal.raise_signal(2)"
    files = {"mine/__init__.py": start, "mine/__main__.py": f"import signal; {interrupt}"}
    for name, text in {**files, "bin/tickwire": start + interrupt}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = subprocess.run([sys.executable, *arguments.split()], cwd=tmp_path, capture_output=True)
    assert result.stderr.endswith(b"KeyboardInterrupt\n")


@pytest.mark.processes
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("delay", [0.05, 2])
@pytest.mark.parametrize(
    ("line", "processes"),
    [
        (DEV, 2),
        ("serve game:Arena --port 0 --workers 2", 3),
        ("bots game:Arena --port 0 --count 2 --seconds 100", 3),
        ("check game:Arena --seconds 3600", 2),
        ("bench flood --seconds 60 --rate 10", 3),
    ],
    ids=["dev", "workers", "bots", "check", "bench"],
)
def test_children_end_quietly_as_they_start_and_later(project, line, processes, delay, name):
    with Command(project, line) as command:
        command.wait_for(processes=processes)
        time.sleep(delay)
        command.ends_cleanly_on(signal.Signals[name])


@pytest.mark.processes
def test_a_hung_worker_does_not_outlive_its_server(project):
    scope = {"__name__": "hanging"}
    exec(ARENA + HANGING, scope)
    with Command(project, "serve hanging:Hanging --port 0 --workers 1") as server:
        server.wait_for("Serving")
        with tw.connect(scope["Hanging"], re.search(r"127.0.0.1:\d+", server.output)[0]) as client:
            play_until(lambda: "hanging" in server.output, client)
            server.ends_cleanly_on(signal.SIGKILL)


@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_demos_page_is_served_until_it_is_stopped(tmp_path):
    with Command(tmp_path, "demo --web") as demo:
        demo.wait_for("Hosting")
        url, address = re.search(r"Page: (http://(\S+)/)", demo.output).groups()
        time.sleep(12)
        assert "Saucers" in httpx.get(url, trust_env=False).text
        with tw.connect(Saucers, address) as client:
            play_until(lambda: client.connected, client)
            demo.ends_cleanly_on(signal.SIGTERM)
        assert "Played" in demo.output and demo.process.wait() == 0
