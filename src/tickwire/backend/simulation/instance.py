"""The backend's service in a simulation: its database, its periodic work, and its outages."""

import asyncio
import contextvars
import functools
import shutil
import tempfile
import weakref
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

import argon2
import httpx
import sqlalchemy as sql
from fastapi import FastAPI

from tickwire.backend.rules import Rules
from tickwire.backend.service import outages, tokens
from tickwire.backend.service.app import create_app, periodic_work, use_service
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database, sqlite_url
from tickwire.backend.simulation.virtual_loop import VirtualLoop
from tickwire.testing import Simulation

T = TypeVar("T")

EPOCH = 1_893_456_000.0
"""The backend's time when the simulation's is 0. It is the start of 2030, in UTC."""
_QUICK_HASHER = argon2.PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)


@functools.cache
def _empty_database() -> bytes:
    """The migrations run once in a process, and each simulation starts from a copy."""
    with tempfile.TemporaryDirectory() as folder:
        Database(sqlite_url(path := Path(folder, "empty.db")), float).close()
        return path.read_bytes()


def _skip_syncing(connection: Any, record: object) -> None:
    connection.execute("PRAGMA synchronous = OFF")


def _discard(engine: sql.Engine, folder: str) -> None:
    engine.dispose()
    shutil.rmtree(folder, ignore_errors=True)


async def _run_inline(function: Callable[..., T], *args: Any) -> T:
    return function(*args)


class SimulatedInstance:
    """One instance of the real service, which is called in process and can be restarted."""

    def __init__(
        self,
        sim: Simulation[Any],
        rules: Sequence[Rules],
        rate_limit: float,
        ping: Callable[..., list[float | None]],
    ) -> None:
        self.loop = VirtualLoop(network := sim.network)
        self._sim, self._rules, self._rate_limit, self._ping = sim, rules, rate_limit, ping
        path = Path(folder := tempfile.mkdtemp(prefix="tickwire-simulation-"), "backend.db")
        path.write_bytes(_empty_database())
        self.database = database = Database(sqlite_url(path), lambda: EPOCH + network.now)
        self._discard = weakref.finalize(self, _discard, database.engine, folder)
        database.close()  # The connections that are made from now on do not wait for the disk.
        sql.event.listen(database.engine, "connect", _skip_syncing)
        database.random = sim.new_rng()
        self.token = database.write(lambda db: tokens.new_credential(db, "first", trusted=True))
        self.is_up = self.is_closed = False
        self.stops = 0
        """How often it has stopped. An answer that is on its way at a stop is lost."""
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._app: FastAPI | None = None
        self.start()

    def start(self) -> None:
        """Start as a new process would, with nothing but the database."""
        if self.is_up or self.is_closed:
            return
        service = Service(self.database, self._rules, self._rate_limit)
        service.run_blocking, service.ping = _run_inline, self._ping
        service.password_hasher = _QUICK_HASHER
        self._app = self._app or create_app(service, insecure=True)
        use_service(self._app, service)
        self.database.write(outages.credit_downtime)
        self.loop.call_soon(self._begin_periodic_work, self._app, self.stops)
        self.is_up = True

    def _begin_periodic_work(self, app: FastAPI, stops: int) -> None:
        for work in periodic_work(app, asyncio.Event()) if stops == self.stops else ():
            self._start_task(work)

    def stop(self) -> None:
        """Stop as a killed process would, and break off the requests that are waiting."""
        self.is_up, self.stops = False, self.stops + 1
        for task in self._tasks:
            task.cancel()

    def _start_task(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks[task := self.loop.create_task(work, context=contextvars.Context())] = None
        task.add_done_callback(self._tasks.pop)
        return task

    async def answer(self, request: httpx.Request, host: str) -> httpx.Response:
        """The service goes on with a request even if its caller stops waiting."""
        if not self.is_up:
            raise httpx.ConnectError("it is down")
        await asyncio.wait([task := self._start_task(self._handle(request, host))])
        if task.cancelled():
            raise httpx.ReadError("it went down before it had answered")
        return task.result()

    async def _handle(self, request: httpx.Request, host: str) -> httpx.Response:
        assert self._app
        transport = httpx.ASGITransport(self._app, client=(host, 0))
        try:
            return await transport.handle_async_request(request)
        except Exception as error:
            self._sim.report_error(error)
            return httpx.Response(500)

    def close(self) -> None:
        self.stop()
        self.is_closed = True
        self._discard()
