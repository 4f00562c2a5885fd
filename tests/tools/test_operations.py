"""Running a public server: signals, logs, metrics, bans and floods, over real sockets."""

import contextlib
import json
import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import pytest
from arena import Arena
from internals import connection_of, link_of
from paths import HELPERS
from prometheus_client.parser import text_string_to_metric_families
from support import joined, play_until, tickwire

import tickwire as tw
from tickwire.metrics import Exporter
from tickwire.net import udp
from tickwire.net.listening import UDP, listen

EVIL = "x\n2030-01-01 00:00:00 INFO player 9 joined\r\x1b[2J\x9b\u202e\u2028 %s"
GAME = """
import logging
from arena import Arena, tw

class Loud(Arena):
    def on_leave(self, player):
        print("saved", player.id, flush=True)

    @tw.rpc("server")
    def shout(self, text: str):
        logging.getLogger("mygame").warning("chat: %s", text)
        raise KeyError(text) from ValueError(text)

if __name__ == "__main__":
    server = tw.Server(Loud, port=0)
    print(f"127.0.0.1:{server.port},", flush=True)
    server.run()
"""


@contextlib.contextmanager
def serving(tmp_path, *arguments):
    (tmp_path / "loud.py").write_text(GAME)
    (tmp_path / "arena.py").write_text((HELPERS / "arena.py").read_text())
    scope = {"__name__": "loud"}
    exec(GAME, scope)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, **pipes) as process:
        try:
            lines = [process.stdout.readline()]
            lines += [process.stdout.readline()] if "Metrics" in lines[0] else []
            port = lines[-1].split("127.0.0.1:")[1].split(",")[0]
            with tw.connect(scope["Loud"], f"127.0.0.1:{port}") as client:
                play_until(lambda: client.connected, client)
                yield process, client, lines[0]
        finally:
            process.kill()


SERVE = ["-m", "tickwire", "serve", "loud:Loud", "--port", "0"]


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
@pytest.mark.parametrize("arguments", [SERVE, ["loud.py"]], ids=["the command", "a script"])
def test_sigterm_tells_the_clients_and_closes_cleanly(tmp_path, arguments):
    with serving(tmp_path, *arguments) as (process, client, _):
        process.send_signal(signal.SIGTERM)
        with pytest.raises(tw.Disconnected, match="the server has shut down"):
            play_until(lambda: False, client)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, "saved 1" in out, "Traceback" in err) == (0, True, False)


def test_a_players_text_forges_no_line_of_a_servers_log(tmp_path):
    with serving(tmp_path, *SERVE) as (process, client, _):
        request = client.game.shout(EVIL)
        play_until(lambda: request.status == "refused", client)
        link_of(client).connection.close(tw.Disconnected(tw.Cause.CLOSED, EVIL))
        while "saved" not in process.stdout.readline():
            pass
        process.terminate()
        log = process.communicate(timeout=30)[1]
    lines = log.split("\n")
    assert all(line.isprintable() and not line.strip().startswith("2030") for line in lines)
    assert sum("player 9 joined" in line for line in lines) == 4


def test_a_world_does_not_log_the_making_of_its_database(tmp_path):
    game = "tickwire.demos.frontier.game:Frontier"
    command = [sys.executable, "-m", "tickwire", "world", game, "--port", "0", "--data", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        first = process.stdout.readline()
        process.kill()
        log = process.communicate(timeout=30)[1]
    assert first.startswith("Database: ")
    assert "Running upgrade" not in log


def test_the_library_logs_through_logging_and_escapes_for_any_handler(caplog):
    class Fussy(Arena):
        def on_leave(self, player):
            raise ValueError(EVIL * 1000)

    caplog.set_level(logging.INFO, "tickwire")
    sim, client = joined(Fussy, raise_errors=False)
    sim.game.kick(sim.game.players[0], EVIL)
    sim.run(1)
    assert caplog.messages[0] == "player 1 joined from 10.0.0.1"
    assert caplog.messages[1] == f"player 1 left: kicked: {tw.printable(EVIL)}"
    assert caplog.records[2].exc_info[0] is ValueError
    assert all(line.isprintable() and len(line) < 4100 for line in caplog.text.split("\n"))
    assert client.error.reason == f"kicked: {tw.printable(EVIL)}"
    assert not logging.getLogger("tickwire").handlers


def scrape(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        families = text_string_to_metric_families(response.read().decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_are_served_on_loopback_and_count_what_happened():
    with tw.Server(Arena, port=0).start() as server, Exporter(server, 0) as exporter:
        assert exporter._http.server_address[0] == "127.0.0.1"
        url = f"http://127.0.0.1:{exporter.port}/metrics"
        with tw.connect(Arena, server.invite) as client, tw.connect(Arena, server.invite) as cheat:
            play_until(lambda: client.connected and cheat.connected, client, cheat)
            connection_of(cheat).send_state(b"\0\0\xff\xff\x7f", 0)
            with contextlib.suppress(tw.Disconnected):
                play_until(lambda: False, client, cheat)
            play_until(lambda: server.stats.violations and server.stats.players == 1, client)
            found = scrape(url)
    assert found["tickwire_players", "connected"] == 1
    assert found["tickwire_violations_total", "protocol"] == 1
    assert found["tickwire_violations_total", "aim"] == 0
    assert 0 < found["tickwire_bytes_total", "in"] <= server.stats.bytes_in
    assert found["tickwire_bytes_total", "out"] > 0 <= found["tickwire_loss_ratio", "out"] < 1
    assert 0 < found[("tickwire_tick_seconds_count",)] <= server.stats.ticks
    with pytest.raises(OSError):
        scrape(url)


def test_serve_has_metrics_when_asked(tmp_path):
    with serving(tmp_path, *SERVE, "--metrics", "0") as (_, _, line):
        assert line.startswith("Metrics: http://127.0.0.1:")
        assert scrape(line.split()[1])["tickwire_players", "connected"] == 1
    result = tickwire(*SERVE[2:], "--metrics", "everywhere", cwd=tmp_path)
    assert (result.returncode, "a port or HOST:PORT" in result.stderr) == (1, True)


def test_a_ban_outlives_the_server_and_the_command_lifts_it(tmp_path):
    path, identity = tmp_path / "bans.db", tw.Identity()
    for restarted in (False, True):
        with tw.Server(Arena, port=0, bans=path).start() as server:
            client = tw.connect(Arena, server.invite, identity=identity)
            if not restarted:
                play_until(lambda: client.connected, client)  # noqa: B023
                server.call(lambda game: game.ban(game.players[0], "rude\x1b[2J [red]"))
            with pytest.raises(tw.Disconnected, match="banned: rude"):
                play_until(lambda: False, client)
    listed = tickwire("bans", path, "--add", "203.0.113.9", "--hours", 2).stdout
    assert "for good, rude\\x1b[2J [red]" in listed
    assert "203.0.113.9, 2.0 h left" in listed
    assert "rude" not in tickwire("bans", path, "--lift", 1).stdout
    for arguments, words in [(["--lift", 1], "no ban 1"), (["--add", "bob"], "'bob' does not")]:
        assert words in tickwire("bans", path, *arguments).stderr


def test_a_client_whose_socket_is_cut_off_comes_back_on_another():
    """The router between them forgets the client's first port for good."""
    game = type("Hasty", (Arena,), {"connection_timeout": 1})
    sockets, blocked, done = {}, set(), threading.Event()

    def route(front, server_address):
        while not done.is_set():
            for datagram, source in udp.receive(front, 99):
                back = sockets.get(source) or sockets.setdefault(
                    source, listen(0, False, UDP)[0][0]
                )
                udp.send(back, back, [] if source in blocked else [(datagram, server_address)])
            for source, back in sockets.items():
                replies = [(datagram, source) for datagram, _ in udp.receive(back, 99)]
                udp.send(front, front, [] if source in blocked else replies)
            time.sleep(0.002)

    with tw.Server(game, port=0).start() as server, udp.open_socket(socket.AF_INET) as front:
        front.bind(("127.0.0.1", 0))
        router = threading.Thread(target=route, args=(front, ("127.0.0.1", server.port)))
        router.start()
        try:
            with tw.connect(game, f"127.0.0.1:{front.getsockname()[1]}") as client:
                play_until(lambda: client.stats.frames > 20, client)
                blocked.update(sockets)
                client.game.say("still here")
                play_until(lambda: client.reconnecting, client)
                play_until(lambda: client.connected and client.game.heard, client)
                assert (client.game.heard, server.game.comings) == ([(1, "still here")], ["join 1"])
        finally:
            done.set()
            router.join()


@pytest.mark.processes
def test_sixteen_play_on_and_one_joins_under_each_flood():
    result = tickwire("bench", "flood", "--seconds", 3, "--rate", 5000, "--json")
    assert (result.returncode, result.stderr) == (0, "")
    for kind in ("junk", "hellos", "handshakes"):
        figures = json.loads(result.stdout)[kind]
        assert (figures["still_connected"], figures["violations"]) == (16, 0)
        assert figures["join_seconds"] is not None
        assert figures["datagrams_a_second"] > 500
