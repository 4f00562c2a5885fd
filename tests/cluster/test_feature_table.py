"""Every feature in every way of serving, through the real commands.

The table in docs/operations.md says which cells work and which are refused. Each column is one
test, in a network of its own, and each cell is a subtest.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import fields

import chromium
import httpx
import nats_server
import pytest
import typer
from namespaces import ELSEWHERE, ip
from paths import DOCS, HELPERS
from support import failure, play_until
from walking_game import Controls, Field, Post, Walker, ZonedField

import tickwire as tw
from tickwire.backend import Backend
from tickwire.net.address import Address
from tickwire.tools.cli import app
from tickwire.tools.cli.serve_options import ServeOptions
from tickwire.web import Bundle, site

COMMANDS = {
    "One game": ["serve", "walking_game:Field"],
    "Rooms": ["serve", "walking_game:Field", "--rooms"],
    "Workers": ["serve", "walking_game:Field", "--workers", 2],
    "Node": ["node", "walking_game:Field"],
    "World": ["world", "walking_game:ZonedField"],
}
PASSWORD = "open sesame"
PATIENCE = 60


def read_table():
    """By way of serving, and then by feature: whether the manual says that it works."""
    page = (DOCS / "operations.md").read_text("utf-8")
    lines = re.search(r"(?m)^\| Feature \|.*\n(\|.*\n)+", page)[0].splitlines()
    (_, _, *ways), _, *rows = ([cell.strip() for cell in x.split("|")[1:-1]] for x in lines)
    table = {way: {} for way in ways}
    for feature, _, *cells in rows:
        for way, cell in zip(ways, cells, strict=True):
            works = {"yes": True, "refused": False}[cell.partition(",")[0]]
            table[way][re.sub(r"\[(.*)\]\(.*\)", r"\1", feature)] = works
    return table


class Command:
    """A `tickwire` process, with all that it has printed."""

    def __init__(self, log, arguments):
        command = [sys.executable, "-m", "tickwire", *map(str, arguments)]
        environment = os.environ | {"XDG_CONFIG_HOME": str(log.parent)}
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                command, cwd=HELPERS, env=environment, stdout=file, stderr=file
            )

    @property
    def output(self):
        return self._log.read_text()

    def said(self, pattern):
        """Wait until it has printed this, and return the pattern's group."""

        def is_settled():
            return self.process.poll() is not None or re.search(pattern, self.output)

        play_until(is_settled, limit=PATIENCE)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found[1]

    def close(self):
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


class Column(contextlib.ExitStack):
    """One way of serving, with a check of each feature. A world has two nodes."""

    def __init__(self, way, folder, certificate, new_page):
        super().__init__()
        self.way, self.folder, self.new_page = way, folder, new_page
        self.tls_files, self.tls = certificate
        self.game = ZonedField if way == "World" else Field
        self.has_rooms = way in ("Rooms", "Workers", "Node")
        self.record = folder / ("match.twr" if way == "One game" else "replays")
        self.rooms_opened, self.commands = [], []
        self.page = folder / "empty.html"
        self.page.write_text("<!doctype html><body>")

    def run(self, *arguments):
        self.commands.append(Command(self.folder / f"{len(self.commands)}.log", arguments))
        return self.enter_context(contextlib.closing(self.commands[-1]))

    def serve(self, *options, name="main"):
        nats = ["--nats", self.nats.url, "--nats-insecure"]
        cluster = nats if self.way in ("Node", "World") else []
        data = ["--data", self.folder / name] if self.way == "World" else []
        command, *rest = COMMANDS[self.way]
        command = "web" if command == "serve" and "--page" in options else command
        return self.run(command, *rest, "--port", 0, "--name", name, *cluster, *data, *options)

    def start(self, works):
        """Serve with the options of all the features that work, at once."""
        self.nats = self.enter_context(contextlib.closing(nats_server.Nats(self.folder)))
        self.backend = "http://127.0.0.1:1"
        if self.way != "World":
            backend = self.run(
                "backend", "--port", 0, "--data", self.folder, "--nats", self.nats.url
            )
            self.backend = backend.said(r"Backend: (\S+),")
        self.sites = [self.static_site(), self.static_site()]
        certificate, key = self.tls_files["certificate"], self.tls_files["key"]
        listing = ["--backend", self.backend, "--token-file", self.folder / "server.token"]
        self.options = {
            "Browsers": ["--cert", certificate, "--cert-key", key, "--origin", self.sites[0].url],
            "Serving the page": ["--page", self.page, "--pyodide", chromium.PYODIDE],
            "Recording": ["--record", self.record],
            "Saved games": ["--save", self.folder / "saved"],
            "Metrics": ["--metrics", 0],
            "Dashboard": ["--dashboard"],
            "Password": ["--password", PASSWORD],
            "LAN discovery": ["--lan"],
            "Join codes": ["--via", self.backend],
            "Server list": [] if self.way == "Node" else listing,
            "Key file": ["--key-file", self.folder / "server.key"],
            "Ban file": ["--ban-file", self.folder / "bans.db"],
        }
        given = [
            word for feature, words in self.options.items() if works[feature] for word in words
        ]
        self.servers = []
        for _ in range(2 if self.way == "World" else 1):
            self.servers.append(self.serve("--public", "--address", ELSEWHERE, *given))
            self.address = Address.parse(self.servers[-1].said(r"Invite: (\S+)\n"))
        if self.way == "World":
            self.servers[1].said(r"zone (\d+) runs here")

    def static_site(self):
        """A web host on an origin of its own. Its own game is never joined."""
        files = site(Bundle(self.game), page=self.page, pyodide=chromium.PYODIDE)
        web = tw.Web(**self.tls_files, files=files)
        host = tw.Server(Field, 0, public=True, lan=False, address=ELSEWHERE, web=web)
        return self.enter_context(host.start())

    def new_room(self):
        if self.has_rooms:
            self.rooms_opened.append(f"r{len(self.rooms_opened)}")
            return self.rooms_opened[-1]
        return None

    @contextlib.contextmanager
    def player(self, address=None, **options):
        options = {"password": PASSWORD, "room": self.new_room(), **options}
        with tw.connect(self.game, str(address or self.address), **options) as client:
            play_until(lambda: client.connected, client, limit=PATIENCE)
            yield client

    def walk(self, step, transport):
        """Go to and fro until each server has obeyed the player, over this transport.

        `step(dx)` walks to the end of the field, and returns what the server says there.
        """
        processes, deadline = set(), time.monotonic() + PATIENCE
        while len(processes) < len(self.servers):
            assert time.monotonic() < deadline, "the player never reached the other node"
            for dx in (1, -1):
                process, seen_as, room = step(dx).split(",")
                assert (seen_as, room) == (transport, (self.rooms_opened or [""])[-1])
                processes.add(int(process))
        own = {server.process.pid for server in self.servers}
        assert processes.isdisjoint(own) if self.way == "Workers" else processes == own

    def play(self, address, transport, **options):
        with self.player(address, **options) as client:

            def step(dx):
                (me,) = (each for each in client.view.all(Walker) if each.owner is client.player)
                until = {"controls": Controls(dx=dx), "limit": PATIENCE}
                play_until(lambda: (me.x - 1000) * dx > 49, client, **until)
                asked = me.whereabouts()
                play_until(lambda: asked.status != "pending", client, **until)
                assert client.transport == transport
                return asked.result

            self.walk(step, transport)

    def refusal(self, **options):
        with tw.connect(self.game, str(self.address), **options) as client:
            return failure(client).cause

    def check_refused(self, feature):
        option, *_ = self.options[feature]
        command = self.serve(*self.options[feature], name="refused")
        assert command.process.wait(PATIENCE) == 1
        assert re.fullmatch(
            rf"error: {option} cannot be used with a \w+: .{{20,}}\n", command.output
        )

    def check_udp(self):
        self.play(f"udp://{self.address.host_and_port}", "udp")

    def check_tcp(self):
        self.play(f"tcp://{self.address.host_and_port}", "tcp")

    def check_websocket(self):
        self.play(f"wss://{self.address.host_and_port}", "websocket", tls=self.tls)
        with tw.connect(self.game, f"ws://{self.address.host_and_port}") as plain:
            failure(plain)
        assert self.servers[-1].said(r"refused (\S+): plain http:// and ws://") == ELSEWHERE

    def check_browsers(self):
        address = f"wss://{self.address.host_and_port}/"
        allowed, other = pages = [self.new_page(ignore_https_errors=True) for _ in self.sites]
        for page, host in zip(pages, self.sites, strict=True):
            page.goto(host.url)
        opens = """(address) => new Promise((resolve) => Object.assign(new WebSocket(address), {
          onopen: () => resolve(true), onerror: () => resolve(false),
        }))"""
        assert [page.evaluate(opens, address) for page in pages] == [True, False]
        assert self.servers[-1].said(r"pages from (\S+) may not connect") + "/" == other.url
        other.close()
        self.play_in(allowed, address=address)

    def check_serving_the_page(self):
        """A world's page comes from one node, and needs no --origin at the other."""
        page = self.new_page(ignore_https_errors=True)
        page.goto(self.servers[0].said(r"Page: (\S+)\n"))
        self.play_in(page)

    def play_in(self, page, **options):
        page.evaluate(
            """async (options) => {
              window.client = await (await import("./tickwire/tickwire.js")).connect(options);
              window.me = client.view.all("Walker").find((each) => each.owner === client.player);
              window.controls = {};
              window.timer = setInterval(() => client.update(controls), 30);
            }""",
            {"password": PASSWORD, "room": self.new_room() or "", **options},
        )

        def step(dx):
            page.wait_for_function("(dx) => (controls.dx = dx) * (me.x - 1000) > 49", arg=dx)
            return page.evaluate("me.whereabouts()")

        self.walk(step, "websocket")
        page.evaluate("clearInterval(timer); client.close()")
        page.close()

    def check_metrics(self):
        def has_samples(server):
            text = httpx.get(server.said(r"Metrics: (\S+)\n"), trust_env=False).text
            totals = dict(re.findall(r"(?m)^tickwire_(tick_\w+_(?:count|sum)) (.*)", text))
            for histogram in ("tick_seconds", "tick_lateness_seconds"):
                buckets = re.findall(rf"(?m)^tickwire_{histogram}_bucket\S+ (.*)", text)
                assert len(buckets) > 2 and buckets[-1] == totals[f"{histogram}_count"]
            return len(totals) == 4 and all(float(total) > 0 for total in totals.values())

        with self.player() as client:
            play_until(lambda: all(map(has_samples, self.servers)), client)

    def check_dashboard(self):
        def ask(server, method, path, **query):
            url, token = server.said(r"Dashboard: (\S+)\n").split("#")
            headers = {"Authorization": f"Bearer {token}"}
            given = {"params": query, "headers": headers, "trust_env": False, "timeout": 30}
            return httpx.request(method, url + path, **given)

        def listings():
            for server in self.servers:
                for key in ask(server, "GET", "state").json()["rooms"]:
                    # A room is asked for by its bare name, as an operator would type it.
                    state = ask(server, "GET", "state", room=key.partition(" ")[2])
                    details = state.is_success and state.json()["details"]
                    for player in details["players"] if details else ():
                        if player["id"] == str(client.player.id):
                            yield server, player

        assert all("<script" in ask(server, "GET", "").text for server in self.servers)
        with self.player() as client:
            found = []
            play_until(lambda: found.extend(listings()) or found, client)
            server, player = found[-1]
            assert (player["address"], player["state"]) == (ELSEWHERE, "connected")
            assert ask(server, "POST", "kick", player=player["handle"], reason="no").is_success
            assert failure(client).reason == "kicked: no"

    def check_simulated_network(self):
        (trace := self.folder / "slow.csv").write_text("send_ms,rtt_ms\n0,400\n1000,400\n")
        server = self.serve("--link", trace, name="slow")
        with tw.connect(self.game, server.said(r"Serving .* on (\S+),")) as client:
            play_until(lambda: client.connected, client, limit=PATIENCE)
            assert client.stats.rtt > 0.35
        assert server.close() == 0

    def check_password(self):
        assert self.refusal() == self.refusal(password="wrong") == tw.Cause.PASSWORD

    def check_join_codes(self):
        self.play(self.servers[0].said(r"Code: (\S+)\n"), "udp", via=self.backend)

    def check_server_list(self):
        with Backend(self.backend) as backend:
            play_until(lambda: backend.servers().result())
            (listed,) = backend.servers().result()
        assert listed.name == "main" and listed.password
        with self.player(listed.invite):
            pass

    def check_lan_discovery(self):
        with tw.Discovery(self.game) as discovery:
            play_until(lambda: len(discovery.update()) == len(self.servers))
            nearby = discovery.update()[0]
        assert nearby.name == "main" and nearby.password
        with self.player(nearby.invite):
            pass

    def check_key_file(self):
        assert self.address.key == tw.Identity.load(self.folder / "server.key").key

    def check_ban_file(self):
        cheat = tw.Identity()
        tw.Bans(self.folder / "bans.db").add(key=cheat.key)
        assert self.refusal(password=PASSWORD, identity=cheat) is tw.Cause.BANNED

    def check_saved_games(self):
        def files():
            saved = self.folder / "saved"
            return list(saved.glob("*.save") if self.has_rooms else self.folder.glob("saved"))

        with self.player() as client:
            play_until(lambda: any("Walker" in file.read_text() for file in files()), client)

    def check_recording(self):
        """This goes last, since it stops the servers."""
        self.check_udp()
        for server in self.servers:
            server.process.send_signal(signal.SIGINT)
        assert {server.process.wait(PATIENCE) for server in self.servers} == {0}
        files = [self.record] if self.way == "One game" else sorted(self.record.iterdir())
        crossings, posts = [], []
        for file in files:
            with tw.Replay(self.game, file) as replay:
                replay.verify()
                assert replay.ending is not None
                places = set()
                while not replay.finished:
                    replay.advance(1 / Field.tick_rate)
                    places.update(round(walker.x) for walker in replay.view.all(Walker))
                crossings.append({950, 1050} <= places)
                posts += [post.id for post in replay.view.all(Post)]
        names = sorted("-".join(file.stem.split("-")[2:-1]) for file in files)
        assert any(crossings)
        if self.has_rooms:
            assert names == sorted(f"room-{room}" for room in self.rooms_opened)
        elif self.way == "World":
            log = "".join(server.output for server in self.servers)
            zones = re.findall(r"zone (\d+) runs here, under fence (\d+)", log)
            assert names == sorted(f"zone-{id}-{fence}" for id, fence in zones)
            # The zones on both sides have the walker and the one post, as their own or as ghosts.
            assert sum(crossings) >= 2 and len(posts) >= 2 and len(set(posts)) == 1


def check_of(feature):
    return "check_" + feature.lower().replace(" ", "_")


def test_the_table_has_a_column_for_each_way_of_serving_and_a_row_for_each_check():
    table = read_table()
    checks = {name for name in vars(Column) if name.startswith("check_")} - {"check_refused"}
    assert table.keys() == COMMANDS.keys() and set(map(check_of, table["World"])) == checks


def test_the_four_commands_share_one_set_of_options():
    commands, shared = typer.main.get_command(app).commands, fields(ServeOptions)

    def described(command):
        options = {each.name: each for each in commands[command].params}
        return [(x.opts, x.default, x.help) for x in (options[field.name] for field in shared)]

    assert described("serve") == described("web") == described("node") == described("world")
    assert len(commands["serve"].params) == len(shared) + 1  # It has only its game besides.


@pytest.mark.cluster
@pytest.mark.browser
@nats_server.needed
@chromium.needed
@pytest.mark.parametrize("way", COMMANDS)
def test_each_cell_works_or_is_refused_at_the_start(
    way, elsewhere, new_page, certificate, tmp_path, subtests
):
    ip("link add lan type veth peer name nowhere")  # Discovery needs a network to broadcast on.
    for words in ("address add 192.168.1.2/24 dev lan", "link set lan up", "link set nowhere up"):
        ip(words)
    works = read_table()[way]
    with Column(way, tmp_path, certificate, new_page) as column:
        column.start(works)
        for feature in sorted(works, key=lambda feature: feature == "Recording"):
            with subtests.test(feature):
                if works[feature]:
                    getattr(column, check_of(feature))()
                else:
                    column.check_refused(feature)
        assert [each.output for each in column.commands if "Traceback" in each.output] == []
