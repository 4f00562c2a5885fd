"""A live game in real processes: the example through a release, and wallets through `kill -9`."""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import nats_server
import pytest
from clusters import Cluster
from matchmade_game import PayingGame
from paths import ROOT
from support import play_until

import tickwire as tw
from tickwire.backend import Backend, BackendError

pytestmark = [pytest.mark.cluster, nats_server.needed]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def test_friends_play_are_paid_spend_and_rematch_while_a_new_version_is_rolled_out(
    cluster, tmp_path
):
    def node(release, *options):
        given = "node", "gold_rush:LiveRush", "--name", release, *options
        process, _ = cluster.run(
            *given, until="Serving.*\n", cwd=ROOT / "examples", RELEASE=release
        )
        play_until(lambda: release in cluster.listed())
        return process

    def pair(release, matches, *names):
        environment = os.environ | {"RELEASE": release, "SDL_VIDEODRIVER": "dummy"}
        options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
        for both in (names, names[::-1]):
            command = [sys.executable, ROOT / "examples/gold_rush.py", cluster.url, *both]
            process = subprocess.Popen([*command, "--bot", str(matches)], **options)
            cluster.enter_context(process), cluster.callback(process.kill)
            yield process

    def read_until(process, line):
        assert any(each.startswith(line) for each in process.stdout)

    old_node, old = node("1", "--workers", 1), list(pair("1", 4, "ann", "bob"))
    read_until(old[0], "Match 1 begins")
    node("2")
    new = list(pair("2", 2, "cat", "dan"))
    read_until(old[0], "Match 4 begins")
    old_node.send_signal(signal.SIGTERM)
    new += pair("2", 2, "eve", "fay")
    endings = [process.communicate(timeout=120)[0].splitlines()[-1] for process in (*old, *new)]
    assert endings == [
        *["Match 4 leaves 8 gold and 4 boots."] * 2,
        *["Match 2 leaves 4 gold and 2 boots."] * 4,
    ]
    assert [process.returncode for process in (*old, *new)] == [0] * 6
    assert old_node.wait(30) == 0
    with Backend(cluster.url, tmp_path / "ann.session") as ann:
        ann.sign_in()
        assert [entry.changes["gold"] for entry in ann.ledger().result()] == [-4, 6] * 4
        assert [friend.name for friend in ann.friends().result()] == ["bob"]


class Customer:
    """Wins match after match, and tries to buy more at once than the reward pays for."""

    def __init__(self, cluster, stop):
        self.backend = cluster.enter_context(Backend(cluster.url, game=PayingGame, patience=60))
        self.backend.sign_in().result()
        self.stop, self.orders = stop, map(str, itertools.count())
        self.paid, self.bought, self.unanswered = [], [], []
        self.interruptions = 0

    def run(self):
        while not self.stop.is_set():
            try:
                self.play(self.backend.find_match("paid", region="default").result(90))
            except tw.Disconnected:
                self.interruptions += 1
            except BackendError as error:
                assert error.error in ("cancelled", "update"), error

    def play(self, match):
        with tw.connect(PayingGame, match) as client:
            play_until(lambda: client.connected, client)
            self.unanswered += itertools.islice(self.orders, 3)
            wins = [client.game.win(), client.game.win()]
            purchases = {order: client.game.buy(order) for order in self.unanswered}
            try:
                requests = [*wins, *purchases.values()]
                play_until(lambda: all(r.status != "pending" for r in requests), client, limit=90)
            finally:
                self.paid += [match.id] * any(win.status == "confirmed" for win in wins)
                self.bought += [order for order, request in purchases.items() if request.result]
                self.unanswered = [o for o, r in purchases.items() if r.status != "confirmed"]


def test_killing_nodes_and_the_backend_loses_no_reward_and_pays_none_twice(cluster):
    rng, stop, names = random.Random(1), threading.Event(), map(str, itertools.count())

    def node():
        return cluster.node(next(names), "default", game="PayingGame")

    def let_play():
        before = sum(len(each.paid) for each in customers)
        play_until(lambda: sum(len(each.paid) for each in customers) >= before + 4, limit=90)
        time.sleep(rng.uniform(0, 0.3))

    nodes = [node(), node()]
    play_until(lambda: len(cluster.listed()) == 2)
    customers = [Customer(cluster, stop) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool, contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        runs = [pool.submit(each.run) for each in customers]
        for victim in ("node", "backend", "node", "backend", "node"):
            let_play()
            if victim == "node":
                nodes.pop(0).kill()
                nodes.append(node())
            else:
                cluster.backend.kill(), cluster.backend.wait()
                cluster.start_backend(int(cluster.url.rpartition(":")[2]))
        let_play()
    for run, customer in zip(runs, customers, strict=True):
        run.result()
        ledger = page = customer.backend.ledger(200).result()
        while page := customer.backend.ledger(200, before=page[-1]).result():
            ledger += page
        entries = Counter(entry.id.rpartition(":")[2] for entry in ledger)
        assert set(entries.values()) == {1}
        assert {*customer.paid, *customer.bought} <= entries.keys()
        purchases = {order for order in entries if order.isdecimal()}
        assert purchases <= {*customer.bought, *customer.unanswered}
        assert min(entry.balances["gold"] for entry in ledger) >= 0
        assert customer.backend.wallet().result()["gold"] == sum(e.changes["gold"] for e in ledger)
    print([(len(c.paid), len(c.bought), c.interruptions) for c in customers])
    assert sum(each.interruptions for each in customers) > 0
