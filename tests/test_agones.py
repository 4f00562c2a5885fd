"""Against a stand-in for the Agones sidecar, written from the docs of its REST API."""

import contextlib
import http.server
import json
import queue
import re
import threading
import time
from pathlib import Path

import pytest
import yaml
from hotel import Hotel
from support import play_until, running
from typer.main import get_command

import tickwire as tw
from tickwire.cluster import agones
from tickwire.tools.cli import app
from tickwire.tools.cli.common import load_game

HERE = Path(__file__).parent
STATES = {"/ready": "Ready", "/allocate": "Allocated", "/shutdown": "Shutdown"}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        is_sound = self.rfile.read(int(self.headers["Content-Length"])) == b"{}"
        if not is_sound or self.path not in (*STATES, "/health"):
            return self.answer(400, b"{}")
        self.server.calls.append(self.path)
        if self.path in STATES:
            self.server.become(STATES[self.path])
        return self.answer(200, b"{}")

    def do_GET(self):
        if self.path == "/gameserver":
            self.server.asked += 1
            return self.answer(
                503 if self.server.asked == 1 else 200, json.dumps(self.server.record()).encode()
            )
        assert self.path == "/watch/gameserver"
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.server.watchers.append(changes := queue.SimpleQueue())
        self.close_connection, record = True, self.server.record()
        with contextlib.suppress(OSError):
            while record:
                line = json.dumps({"result": record}).encode() + b"\n"
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                record = changes.get()
        return None


class StandIn(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.state, self.calls, self.watchers, self.asked = "Scheduled", [], [], 0

    def record(self):
        ports = [{"name": "default", "port": 7654}]
        status = {"state": self.state, "address": "192.0.2.9", "ports": ports}
        return {"object_meta": {"name": "local"}, "status": status}

    def become(self, state):
        self.state = state
        for watcher in self.watchers:
            watcher.put(self.record())

    @property
    def story(self):
        return [call[1:] for call in self.calls if call != "/health"]


@pytest.fixture
def sidecar(monkeypatch):
    monkeypatch.setattr(agones, "INTERVAL", 0.05)
    with StandIn() as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.01,)).start()
        yield stand_in
        for watcher in stand_in.watchers:
            watcher.put(None)
        stand_in.shutdown()


def test_the_command_gives_out_the_pods_address_and_shuts_down_after_its_match(
    isolated, sidecar, tmp_path
):
    environment = {agones.PORT_VARIABLE: str(sidecar.server_port), "XDG_CONFIG_HOME": str(tmp_path)}
    options = "serve", "hotel:Hotel", *(["--public"] if isolated else [])
    with running(*options, until="(Invite|Add).*\n", cwd=HERE, **environment) as (process, said):
        assert "tickwire://192.0.2.9:7654/" in said or not isolated
        play_until(lambda: sidecar.state == "Ready" and sidecar.watchers)
        sidecar.become("Allocated")
        with tw.connect(Hotel, "127.0.0.1:" + re.search(r"(?:port |:)(\d+),", said)[1]) as client:
            play_until(lambda: client.connected, client)
            beats = len(sidecar.calls)
            play_until(lambda: len(sidecar.calls) > beats + 1, client)
        assert process.wait(20) == 0
    assert sidecar.story == ["ready", "shutdown"]


def test_rooms_allocate_themselves_are_ready_again_when_empty_and_drain_when_told(sidecar):
    with tw.RoomServer(Hotel, 0) as server, agones.Sidecar(sidecar.server_port).attending(server):
        server.start()
        for visits in (1, 2):
            play_until(lambda: sidecar.state == "Ready")
            with tw.connect(Hotel, server.invite, room="a") as client:
                play_until(lambda: client.connected and sidecar.state == "Allocated", client)
            assert sidecar.story[: 2 * visits] == ["ready", "allocate"] * visits
        play_until(lambda: sidecar.state == "Ready")
        sidecar.become("Shutdown")
        play_until(lambda: server.draining)


def test_a_server_that_hangs_is_not_healthy_and_an_unused_allocation_ends(sidecar, monkeypatch):
    monkeypatch.setattr(agones, "NO_SHOW", 0.2)
    with tw.Server(Hotel, 0) as server, agones.Sidecar(sidecar.server_port).attending(server):
        time.sleep(0.3)
        assert sidecar.calls == []
        play_until(lambda: server.update() and sidecar.state == "Ready" and sidecar.watchers)
        sidecar.become("Allocated")
        play_until(lambda: server.update() is None)
    assert sidecar.story == ["ready", "shutdown"]


def test_the_commands_in_the_manifests_are_ours():
    def read(name):
        text = (Path(__file__).parents[1] / "deploy" / name).read_text()
        return next(yaml.safe_load_all(re.sub(r"\$\{\w+:-(.*?)}", r"\1", text)))

    services, pod = read("compose.yaml")["services"], read("fleet.yaml")["spec"]["template"]["spec"]
    lines = [services[name]["command"].split() for name in ("first", "second")]
    for name, *arguments in [*lines, pod["template"]["spec"]["containers"][0]["args"]]:
        options = get_command(app).commands[name].make_context(name, arguments).params
        assert load_game(options["game"]) and options["public"]
        assert options["port"] == pod["ports"][0]["containerPort"]
