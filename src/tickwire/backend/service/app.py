"""The backend as an ASGI application, and a server for it."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from sqlalchemy import select
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles

from tickwire.backend.service import (
    account_bans,
    accounts,
    boards,
    chat,
    codes,
    friends,
    groups,
    heartbeats,
    invitations,
    notices,
    outages,
    presence,
    privacy,
    queues,
    rematches,
    results,
    rooms,
    rounds,
    scheduled_tasks,
    server_list,
    storage,
    turn_matches,
    wallets,
    writes,
)
from tickwire.backend.service.bodies import CheckedBodies
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.context import Service
from tickwire.backend.service.problems import EXPLAINED, explain
from tickwire.game.logs import LogThrottle, log
from tickwire.net.tls import Certificate

LOOK_EVERY, ROUND_EVERY, SCHEDULED_TASKS_EVERY = 0.1, 0.5, 1.0
_ACCOUNT_ROUTES = accounts, privacy, account_bans, storage, wallets, writes
_SOCIAL_ROUTES = presence, friends, invitations, chat, notices
_PLAY_ROUTES = boards, results, groups, queues, rematches, server_list, rooms, turn_matches, codes

route = Routes("operations")


@route("GET /health", Who.ANYONE)
def health(call: RouteCall) -> None:
    """For a load balancer. It fails while the database does."""
    call.db.value(select(1))


def create_app(
    service: Service,
    content: Path | None = None,
    origins: Sequence[str] = (),
    *,
    insecure: bool = False,
) -> FastAPI:
    """`content` is a folder that `tickwire publish` writes. Pages from `origins` may call it."""
    app = FastAPI(
        title="Tickwire backend",
        version="1",
        docs_url=None,  # those pages would load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        exception_handlers=dict.fromkeys(EXPLAINED, explain),
    )
    use_service(app, service)
    for part in (*_ACCOUNT_ROUTES, *_SOCIAL_ROUTES, *_PLAY_ROUTES):
        app.include_router(part.route.router)
    app.include_router(heartbeats.route.router)
    app.include_router(route.router)
    app.state.tasks = []
    """More background work: each a function that runs until it is cancelled."""
    if content:
        content.mkdir(parents=True, exist_ok=True)
        app.mount("/v1/content", StaticFiles(directory=content))
    app.add_middleware(CheckedBodies, insecure)
    if origins:
        allowed = [each.strip().rstrip("/").lower() for each in origins]
        exposed = ["ETag", "Retry-After"]
        app.add_middleware(CORSMiddleware, allowed, ["*"], ["*"], expose_headers=exposed)
    return app


def use_service(app: FastAPI, service: Service) -> None:
    """All that an instance keeps in memory is set here, so another call amounts to a restart."""
    app.state.service, app.state.waiters = service, notices.Waiters(service.database)


def periodic_work(app: FastAPI, stopping: asyncio.Event) -> list[Coroutine[Any, Any, None]]:
    """The loops that wake long polls, make matches and run the scheduled tasks."""
    service: Service = app.state.service
    return [
        _repeat(seconds, work, stopping)
        for seconds, work in (
            (LOOK_EVERY, app.state.waiters.look),
            (ROUND_EVERY, partial(asyncio.to_thread, rounds.run, service.database)),
            (SCHEDULED_TASKS_EVERY, partial(asyncio.to_thread, scheduled_tasks.run, service)),
        )
    ]


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    await asyncio.to_thread(service.database.write, outages.credit_downtime)
    stopping = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        for repeating in periodic_work(app, stopping):
            tasks.create_task(repeating)
        more = [tasks.create_task(work()) for work in app.state.tasks]
        try:
            yield
        finally:
            stopping.set()
            for task in more:
                task.cancel()


async def _repeat(
    seconds: float, work: Callable[[], Awaitable[object]], stopping: asyncio.Event
) -> None:
    log_throttle = LogThrottle()
    while not stopping.is_set():
        try:
            await work()
        except Exception as error:
            if (again := log_throttle.suffix(type(error).__name__, time.monotonic())) is not None:
                log.error(
                    "background work failed, and will be tried again%s", again, exc_info=error
                )
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)


class HttpServer(uvicorn.Server):
    """Uvicorn's server, with our TLS and proxy settings. Give `run` the sockets to listen on."""

    def __init__(
        self, app: FastAPI, proxies: Sequence[str] = (), certificate: Certificate | None = None
    ) -> None:
        self._waiters: notices.Waiters = app.state.waiters
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            forwarded_allow_ips=["127.0.0.1", "::1", *proxies],
            timeout_graceful_shutdown=5,
            ssl_context_factory=(lambda *_: certificate.following()) if certificate else None,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._waiters.close()
        await super().shutdown(sockets)
