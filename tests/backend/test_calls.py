"""The rate limit on calls, and awaiting a call on any event loop."""

import asyncio
import gc

import httpx
import pytest
from backend_instances import Caller, error_of

from tickwire.backend import Backend, BackendError
from tickwire.backend.request_thread import BackendRoute, RequestThread
from tickwire.backend.service import rate_limits
from tickwire.backend.service.context import Service
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.rate_limits import RateLimiter


def allowed(limiter, caller="red", tries=5000):
    for count in range(tries):
        try:
            limiter.spend(caller)
        except Problem:
            return count
    return tries


def limit(site, monkeypatch, rate, clock):
    """Give both instances the same limiters, so that it does not matter which one is called."""
    limiters = {name: RateLimiter(rate, clock) for name in ("player_limiter", "lister_limiter")}
    for instance in site.instances:
        for name, limiter in limiters.items():
            monkeypatch.setattr(instance.service, name, limiter)


def test_the_default_is_30_a_second_with_a_burst_of_300(site, monkeypatch):
    now = [1e9]
    monkeypatch.setattr(site.database, "clock", lambda: now[0])
    limiter = Service(site.database).player_limiter
    monkeypatch.undo()
    counts = []
    for step in (0, 1, -3600, 0.5, 3600):
        now[0] += step
        counts.append(allowed(limiter))
    assert counts == [300, 30, 0, 15, 300]


def test_its_memory_is_bounded_and_keeps_those_who_keep_calling(monkeypatch):
    monkeypatch.setattr(rate_limits, "MAX_CALLERS", 50)
    now = [0.0]
    limiter = RateLimiter(1, lambda: now[0])
    assert allowed(limiter) == 10
    for n in range(500):
        assert (allowed(limiter, str(n), 1), allowed(limiter)) == (1, 0)
    assert len(limiter) == 50
    now[0] += 10
    limiter.spend("blue")
    assert len(limiter) == 1


def test_each_request_counts_once_against_its_account_and_trusted_servers_are_free(
    site, monkeypatch
):
    red, blue, lister = site.player("Red"), site.player(), site.credential("list", trusted=False)
    login = {"name": "Red", "password": "long enough"}
    laptop, now = Caller(site, site.nobody("POST /sessions", login)["token"]), [0.0]
    limit(site, monkeypatch, 0.4, lambda: now[0])
    key = {"Idempotency-Key": "once"}
    red("PUT /storage/a", 1, headers=key)
    red("PUT /storage/a", 1, headers=key)
    laptop("GET /notices", wait=0.01)
    laptop("GET /wallet")
    for answer in (
        red("PUT /storage/b", 1, None),
        red("PUT /storage/a", 1, None, key),
        laptop("GET /notices", None, None),
    ):
        refusal = answer.status_code, answer.json()["error"], answer.headers["Retry-After"]
        assert refusal == (429, "rate_limited", "3")
    blue("GET /wallet")
    for _ in range(6):
        site.server(f"GET /accounts/{red.id}/wallet")
    statuses = [lister(f"DELETE /servers/{red.id}", None, None).status_code for _ in range(5)]
    assert statuses == [404] * 4 + [429]
    now[0] += 3
    assert [record["key"] for record in red("GET /storage")] == ["a"]


def test_a_client_waits_and_retries_within_its_patience(site, monkeypatch):
    slept, sleep = [], asyncio.sleep

    async def pass_time(seconds):
        slept.extend([seconds] * (seconds > 1))
        await sleep(0 if seconds > 1 else seconds)

    with Backend(site.url, patience=60) as patient, Backend(site.url, patience=5) as hasty:
        for each in (patient, hasty):
            each.sign_in().result()
        monkeypatch.setattr(asyncio, "sleep", pass_time)
        limit(site, monkeypatch, 0.1, lambda: sum(slept))
        hasty.wallet().result()
        assert (error_of(hasty.wallet()), slept) == ("rate_limited", [])
        saves = [patient.save("a", n) for n in range(2)]
        assert [save.result().key for save in saves] == ["a", "a"]
        assert len(slept) == 1 and 10 < slept[0] < 11


@pytest.mark.parametrize(
    ("body", "tries"), [("<h1>Slow down</h1>", 2), ('{"error": "too_many", "message": ""}', 1)]
)
def test_a_proxys_limit_is_waited_for_and_a_limit_on_guessing_is_not(body, tries):
    answers = [httpx.Response(204), httpx.Response(429, text=body)]
    route = BackendRoute("mock", lambda: httpx.MockTransport(lambda request: answers.pop()))
    requests = RequestThread(route, False, None, patience=10)
    call = requests.ask(None, "GET /health")
    requests.close()
    assert len(answers) == 2 - tries
    assert call.result() is None if tries == 2 else error_of(call) == "too_many"


def test_a_call_can_be_awaited_on_any_loop_and_outlives_a_cancelled_wait(site, caplog):
    server, red = site.server_client(), site.player().id

    async def wait_for(call):
        return await call

    async def ask_and_cancel():
        calls = [server.write(str(n), wallets={red: {"gold": n}}) for n in (5, -9, 2)]
        tasks = [asyncio.create_task(wait_for(call)) for call in calls]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks) and not any(call.done for call in calls)
        return calls[-1]

    with site.database.transaction(writes=True) as db:  # This holds the writes up.
        db.lock("account", red)
        last = asyncio.run(ask_and_cancel())
    for _ in range(2):
        assert asyncio.run(wait_for(last)).balances == {red: {"gold": 7}}
    with pytest.raises(BackendError, match="has 7 gold, and needs 8"):
        asyncio.run(wait_for(server.write("seen", wallets={red: {"gold": -8}})))
    server.close()
    gc.collect()
    (line,) = caplog.messages
    assert line.startswith("the write '-9' of") and "has 5 gold, and needs 9" in line
