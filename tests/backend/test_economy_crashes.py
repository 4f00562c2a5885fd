"""Money, through repeated kills of a real backend's process."""

import contextlib
import itertools
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from backend_instances import POSTGRESQL
from economy import whole_ledger
from support import play_until, running

from tickwire.backend import Backend, BackendError, RecordWrite, ServerBackend
from tickwire.tools.bench.backend_growth import scratch

pytestmark = pytest.mark.processes

KILLS, CALLS_A_LIFE, SERVERS = 3, 25, 4


@contextlib.contextmanager
def backend(folder, *options, port=0):
    """On leaving the block, the process is killed with SIGKILL."""
    command = "backend", "--data", folder, "--no-codes", *options
    with running(*command, until="Backend: .*\n", cwd=folder, port=port) as (_, said):
        yield re.search(r"http://[\d.:]+", said)[0]


def act(server, step, accounts):
    """Make the call of this number, which is the same on every server. Gives what it changed."""
    rng = random.Random(step)
    red, blue = rng.sample(accounts, 2)
    if step % 3 == 0:
        changes = {red: {"gold": 7}, blue: {"gold": 3}}
        server.report(str(step), rewards=changes).result()
    else:
        price = rng.randint(5, 20)
        changes = {red: {"gold": -price}, blue: {"gold": 1}}
        bought = RecordWrite(account=red, key="server/last-purchase", value=step, etag="*")
        server.write(str(step), wallets=changes, records=[bought]).result()
    return changes


def test_no_wallet_is_overspent_and_no_reward_is_doubled_or_lost(tmp_path):
    acknowledged, refused, stop = {}, set(), threading.Event()

    def keep_calling(number, server):
        """Two servers make each call. One retries by itself, and for the other the game does."""
        for step in itertools.count(number // 2, SERVERS // 2):
            while True:
                try:
                    acknowledged[str(step)] = act(server, step, accounts)
                except BackendError as error:
                    if error.error == "unreachable" and not given_up.wait(0.05):
                        continue
                    assert error.error == "insufficient_funds"
                    refused.add(str(step))
                break
            if stop.is_set():
                return

    def let_calls_through():
        goal = len(acknowledged) + CALLS_A_LIFE
        play_until(lambda: len(acknowledged) >= goal or any(each.done() for each in callers))

    with contextlib.ExitStack() as stack:
        url = stack.enter_context(scratch(POSTGRESQL or None)).engine.url
        options = "--database", url.render_as_string(hide_password=False)
        pool, given_up = stack.enter_context(ThreadPoolExecutor(SERVERS)), threading.Event()
        stack.callback(given_up.set)
        with backend(tmp_path, *options) as url:
            accounts = [stack.enter_context(Backend(url)).sign_in().result().id for _ in range(3)]
            token = (tmp_path / "server.token").read_text()
            servers = [ServerBackend(url, token, patience=n % 2 * 60) for n in range(SERVERS)]
            callers = [
                pool.submit(keep_calling, number, stack.enter_context(server))
                for number, server in enumerate(servers)
            ]
            let_calls_through()
        for _ in range(KILLS - 1):
            with backend(tmp_path, *options, port=httpx.URL(url).port):
                let_calls_through()
        with backend(tmp_path, *options, port=httpx.URL(url).port):
            stop.set()
            for caller in callers:
                caller.result(60)
            for account in accounts:
                entries, total = whole_ledger(servers[1], account)
                assert servers[1].wallet(account).result() == total
                assert min(entry.balances["gold"] for entry in entries) >= 0
                owed = [(id, each[account]) for id, each in acknowledged.items() if account in each]
                assert sorted((entry.id, entry.changes) for entry in entries) == sorted(owed)
                last = [entry.id for entry in entries if entry.changes["gold"] < 0][-1]
                assert servers[1].load_for(account, "server/last-purchase").result().value == int(
                    last
                )
    assert len(acknowledged) >= KILLS * CALLS_A_LIFE and refused - acknowledged.keys()


@pytest.mark.parametrize(("options", "burst"), [((), 300), (("--rate-limit", 1), 10)])
def test_the_command_limits_a_players_calls(tmp_path, options, burst):
    with backend(tmp_path, *options) as url, httpx.Client(trust_env=False) as http:
        token = http.post(f"{url}/v1/accounts/guest").json()["token"]
        http.headers["Authorization"] = f"Bearer {token}"
        answers = (http.get(f"{url}/v1/wallet") for _ in range(10 * burst))
        count, refusal = next(each for each in enumerate(answers) if not each[1].is_success)
    assert count >= burst and refusal.status_code == 429
    assert refusal.json()["message"].endswith(f" {burst // 10} a second")
