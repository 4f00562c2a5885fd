"""A stand-in for the Agones sidecar, written from the docs of its REST API."""

import contextlib
import http.server
import json
import queue
import threading

import pytest

from tickwire.cluster import agones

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
