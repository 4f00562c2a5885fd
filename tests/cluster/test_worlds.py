"""A world's nodes as processes, with a real NATS server and PostgreSQL."""

import contextlib
import os
import re
import signal
import sqlite3
import time
from collections import Counter, defaultdict

import httpx
import nats_server
import pytest
from backend_instances import POSTGRESQL
from nats_server import Nats
from paths import HELPERS
from support import play_until, running, tickwire
from zoned_game import Realm, own, pace

import tickwire as tw
from tickwire.tools.bench.backend_growth import scratch

pytestmark = pytest.mark.cluster

needs_servers = pytest.mark.skipif(
    not (POSTGRESQL and nats_server.PROGRAM), reason="needs nats-server and TICKWIRE_TEST_DATABASE"
)


class World(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.options, self.nodes = folder, ["--data", folder], {}

    def share(self):
        self.nats = self.enter_context(contextlib.closing(Nats(self.folder)))
        url = self.enter_context(scratch(POSTGRESQL)).engine.url.render_as_string(
            hide_password=False
        )
        self.options += ["--nats", self.nats.url, "--database", url]

    def add_node(self):
        arguments = "world", "instrumented_zones:Watched", *self.options
        node = running(*arguments, until="Invite: .*\n", cwd=HELPERS, WATCHED=str(self.folder))
        process, said = self.enter_context(node)
        self.nodes[process.pid], self.invite = process, re.search(r"Invite: (\S+)", said)[1]
        return process

    def owners(self):
        """By tick, how many zones owned each entity."""
        counts = defaultdict(Counter)
        for log in self.folder.glob("[0-9]*.log"):
            for line in log.read_text().split("\n")[:-1]:
                tick, _, *ids = map(int, line.split())
                counts[tick].update(ids)
        return counts

    def alive(self, since):
        return {id for tick, ids in self.owners().items() if tick > since for id in ids}

    def busy_nodes(self):
        logs = list(self.folder.glob("[0-9]*.log"))
        return {
            int(log.stem)
            for log in logs
            if log.stat().st_size and time.time() - log.stat().st_mtime < 0.5
        }


def play(client, done):
    deadline = time.monotonic() + 30
    while not done():
        assert time.monotonic() < deadline, "it never happened"
        client.update(pace(client))
        time.sleep(0.01)


def cross(client):
    """Until it has been obeyed on both sides of the border."""
    for is_there in (lambda x: x < 960, lambda x: x > 1040):
        play(client, lambda is_there=is_there: client.connected and is_there(own(client).x))
        request = own(client).count(0)
        play(client, lambda request=request: request.status != "pending")


def is_obeyed(client):
    if not (client.connected and own(client)):
        return False
    if getattr(client, "asked", None) is None or client.asked.status == "refused":
        client.asked = own(client).count(0)
    return client.asked.status == "confirmed"


@needs_servers
def test_kill_9_a_frozen_node_and_a_restart_of_nats(tmp_path):
    with World(tmp_path) as world:
        world.share()
        for _ in range(4):
            world.add_node()
        client = world.enter_context(tw.connect(Realm, world.invite))
        play(client, lambda: client.connected and len(world.busy_nodes()) == 4)
        cross(client)
        player, hero, things = client.player, own(client).id, world.alive(client.game.tick - 60)
        assert len(things) == 21

        def recover(what, began):
            client.asked = None
            play(client, lambda: is_obeyed(client))
            print(f"{what}: back after {(took := time.monotonic() - began):.1f} s")
            assert took < 10 and (client.player, own(client).id) == (player, hero)
            cross(client)

        for order in ("taker.SIGSTOP", "taker.SIGKILL", "giver.SIGKILL"):
            (tmp_path / order).touch()
            play(client, lambda: list(tmp_path.glob("failed.*")))
            (failed,) = tmp_path.glob("failed.*")
            failed.unlink()
            recover(order, time.monotonic())
            if "STOP" in order:
                os.kill(int(failed.suffix[1:]), signal.SIGCONT)
                cross(client)
        world.nats.close()
        began = time.monotonic()
        play(client, lambda: time.monotonic() > began + 2)
        world.nats.start()
        recover("a restart of NATS", began)
        since = client.game.tick
        play(client, lambda: world.alive(since) == things)
        assert max(max(ids.values(), default=1) for ids in world.owners().values()) == 1


@needs_servers
def test_a_node_that_is_told_to_stop_hands_its_zones_over_first(tmp_path):
    with World(tmp_path) as world:
        world.share()
        first = world.add_node()
        client = world.enter_context(tw.connect(Realm, world.invite))
        cross(client)
        second = world.add_node()
        play(client, lambda: second.pid in world.busy_nodes())
        first.terminate()
        play(client, lambda: first.poll() is not None or not client.connected)
        assert client.connected and first.returncode == 0
        cross(client)


def test_one_node_needs_nothing_else_and_its_world_outlasts_it(tmp_path):
    with World(tmp_path) as world:
        node, identity = world.add_node(), tw.Identity()
        second = tickwire("world", "zoned_game:Realm", "--data", tmp_path, "--port", 0, cwd=HELPERS)
        assert "Nodes need NATS" in second.stderr
        client = world.enter_context(tw.connect(Realm, world.invite, identity=identity))
        cross(client)
        things, key = world.alive(client.game.tick - 60), world.invite.rpartition("/")[2]
        node.send_signal(signal.SIGINT)
        assert node.wait(20) == 0
        world.add_node()
        back = world.enter_context(tw.connect(Realm, world.invite, identity=identity))
        cross(back)
        assert world.invite.endswith(key) and back.player.id == client.player.id
        play_until(lambda: world.alive(back.game.tick - 60) == things, back)
    assert "tw.Zones" in tickwire("world", "arena:Arena", "--data", tmp_path, cwd=HELPERS).stderr


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_one_node_starts_at_once_in_place_of_another_with_its_world_whole(tmp_path, how):
    with World(tmp_path) as world:
        first, identity = world.add_node(), tw.Identity()
        client = world.enter_context(tw.connect(Realm, world.invite, identity=identity))
        cross(client)
        things, hero = world.alive(client.game.tick - 60), own(client).id
        saved_by = client.game.tick + 180
        play(client, lambda: client.game.tick > saved_by)
        # One that froze while it was writing would hold SQLite's lock, and keep the other waiting.
        with contextlib.closing(sqlite3.connect(tmp_path / "backend.db", timeout=30)) as link:
            link.execute("BEGIN IMMEDIATE")
            first.send_signal(getattr(signal, how))
            os.waitid(os.P_PID, first.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        second = world.add_node()
        back = world.enter_context(tw.connect(Realm, world.invite, identity=identity))
        cross(back)
        first.send_signal(signal.SIGCONT)
        assert first.wait(20) == (1 if how == "SIGSTOP" else -signal.SIGKILL)
        cross(back)
        play_until(lambda: world.alive(back.game.tick - 60) == things, back)
        assert (own(back).id, second.poll()) == (hero, None)
        assert max(max(ids.values(), default=1) for ids in world.owners().values()) == 1


def test_the_dashboard_has_each_zone(tmp_path):
    command = "world", "zoned_game:Realm", "--data", tmp_path, "--dashboard"
    with running(*command, until="Serving.*\n", cwd=HELPERS) as (_, said):
        base, token = re.search(r"Dashboard: (\S+)#(\S+)", said).groups()

        def state(room=""):
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.get(f"{base}state", params={"room": room}, headers=headers).json()

        play_until(lambda: len(state()["rooms"]) == 4)
        kinds = state(min(state()["rooms"]))["details"]["types"]
        assert next(kind["dots"] for kind in kinds if kind["name"] == "Sheep")


def test_a_zone_that_waits_for_its_database_is_shown_as_stale(tmp_path):
    command = "world", "zoned_game:Realm", "--data", tmp_path, "--dashboard"
    with running(*command, until="Serving.*\n", cwd=HELPERS) as (_, said):
        base, token = re.search(r"Dashboard: (\S+)#(\S+)", said).groups()

        def staleness():
            state = httpx.get(f"{base}state", headers={"Authorization": f"Bearer {token}"}).json()
            return [zone["stale"] for zone in state["rooms"].values()]

        play_until(lambda: staleness() == [False] * 4)
        with contextlib.closing(sqlite3.connect(tmp_path / "backend.db", timeout=30)) as link:
            link.execute("BEGIN IMMEDIATE")
            play_until(lambda: staleness() == [True] * 4)
        play_until(lambda: staleness() == [False] * 4)


def test_nats_on_another_machine_needs_tls_or_an_option(elsewhere):
    command = "nodes", "--nats", f"{elsewhere}:1"
    assert "with no TLS" in tickwire(*command).stderr
    for option in ("--insecure", "--nats-insecure"):
        assert "cannot use NATS" in tickwire(*command, option).stderr


def test_the_demo_plays_headless():
    result = tickwire("demo", "frontier", "--headless", "--seconds", 2)
    assert (result.returncode, result.stderr) == (0, "") and "Corrections" in result.stdout
