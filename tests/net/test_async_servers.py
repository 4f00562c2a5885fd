"""Async game code on real servers: sockets, threads, workers, other loops, and slow ticks."""

import asyncio
import subprocess
import sys
import threading
import time

import httpx
import pytest
from paths import HELPERS
from support import failure, play_until
from waiting_game import Payroll, Purse, Vault

import tickwire as tw
from tickwire import aio


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_a_reward_is_saved_though_the_room_and_the_server_close(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("PAYROLL", str(tmp_path))
    monkeypatch.setenv("PAYROLL_DELAY", "1.5" if workers else "0.1")
    with tw.RoomServer(Payroll, 0, workers=workers).start() as server:
        with tw.connect(Payroll, server.invite, room="a") as client:
            play_until(lambda: client.connected, client)
        with tw.connect(Payroll, server.invite, room="b") as client:
            play_until(lambda: client.connected, client)
            server.stop()
            assert failure(client).cause == "closed"
    assert [(tmp_path / f"{room}.txt").read_text() for room in "ab"] == ["100", "100"]


@pytest.mark.processes
def test_a_program_that_just_ends_still_finishes_its_work(tmp_path, monkeypatch):
    monkeypatch.setenv("PAYROLL", str(tmp_path))
    code = (
        "import tickwire as tw, waiting_game; host = tw.host(waiting_game.Payroll, 0)\n"
        "while not host.connected: host.update()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=HELPERS, capture_output=True, timeout=60
    )
    assert (tmp_path / ".txt").read_text() == "100", done.stderr


def test_a_hook_can_use_a_library_with_sockets_of_its_own():
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n42")
        writer.close()

    class Fetching(Vault):
        delay = 0

        async def on_start(self):
            self.site = await asyncio.start_server(answer, "127.0.0.1", 0)
            self.http = httpx.AsyncClient(trust_env=False, verify=False)

        async def load(self, player):
            self.thread = threading.current_thread()
            port = self.site.sockets[0].getsockname()[1]
            return int((await self.http.get(f"http://127.0.0.1:{port}")).text)

        async def on_stop(self):
            await self.http.aclose()
            self.site.close()

    with tw.host(Fetching, 0) as host:
        play_until(lambda: host.connected, host)
        assert [purse.gold for purse in host.view.all(Purse)] == [42]
        assert host.server.game.thread.name == "tickwire server"


def test_under_aio_serve_a_hook_can_await_a_future_of_the_program_s_loop():
    async def main():
        gold = asyncio.get_running_loop().create_future()

        class Waiting(Vault):
            delay = 0

            async def load(self, player):
                return await gold

        asyncio.get_running_loop().call_later(0.2, gold.set_result, 7)
        async with aio.serve(Waiting, 0) as server, aio.connect(Waiting, server.invite) as client:
            return [purse.gold for purse in client.view.all(Purse)]

    assert asyncio.run(main()) == [7]


def test_another_thread_must_go_through_call():
    class Counted(tw.Game):
        count: int = 0

    with tw.Server(Counted, 0).start() as server:
        with pytest.raises(tw.UsageError, match=r"Counted\.count .* server\.call"):
            server.game.count = 1
        server.call(lambda game: setattr(game, "count", 2)).result()
    server.game.count += 1
    assert server.game.count == 3


def test_run_raises_the_error_of_an_async_on_start():
    class Broken(tw.Game):
        async def on_start(self):
            raise OSError("no database")

    with tw.Server(Broken, 0) as server, pytest.raises(OSError, match="no database"):
        server.run()


def test_a_slow_tick_is_logged_once_with_the_hook_and_the_type_that_took_the_time(caplog):
    class Snail(tw.Entity):
        def step(self, dt):
            time.sleep(0.02)

    class Garden(tw.Game):
        entities, tick_rate = (Snail, Purse), 60

        def on_start(self):
            self.world.spawn(Snail())

        def step(self, dt):
            pass

    with tw.Server(Garden, 0) as server:
        while server.game.tick < 10:
            server.update()
        steps = server.overview("").result().details["tick_steps"]
    (line,) = [record.getMessage() for record in caplog.records if "took" in record.getMessage()]
    assert line.startswith("a tick of the game took")
    assert "and has 16.7: Snail.step " in line
    assert {"Snail.step", "Garden.step"} <= {step["name"] for step in steps if step["is_game"]}
    assert steps[0]["worst"] >= steps[0]["mean"] > 0
