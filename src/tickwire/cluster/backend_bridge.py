"""A backend's side of a cluster: it runs nodes' backend calls, and gives a dead node no match."""

import asyncio
import contextlib
import time
from functools import partial

import httpx
from fastapi import FastAPI
from nats.aio.client import Client
from nats.aio.msg import Msg
from sqlalchemy import select

from tickwire.backend.service.context import CLUSTER, Service
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.tables import servers
from tickwire.cluster import registry
from tickwire.cluster.backend_calls import SUBJECT, BackendRequest, BackendResponse, passed_on
from tickwire.cluster.broker import ERRORS, Broker
from tickwire.game.logs import LogThrottle, log

_AT_ONCE = 32


class BackendBridge:
    def __init__(self, app: FastAPI, broker: Broker) -> None:
        self._service: Service = app.state.service
        self._broker = broker
        self._http = httpx.AsyncClient(
            transport=httpx.ASGITransport(app, raise_app_exceptions=False),
            base_url="http://localhost",
            headers={"Authorization": f"Bearer {self._service.cluster_token()}"},
            trust_env=False,
        )
        app.state.tasks.append(self._run)

    async def _run(self) -> None:
        log_throttle = LogThrottle()
        while True:
            try:
                async with await self._broker.connect() as client:
                    await self._serve(client)
            except Exception as error:
                if (again := log_throttle.suffix("cluster", time.monotonic())) is not None:
                    log.error("out of touch with the cluster, and trying again: %s%s", error, again)
            await asyncio.sleep(registry.RENEW_EVERY)

    async def _serve(self, client: Client) -> None:
        for _ in range(_AT_ONCE):  # each takes one at a time
            await client.subscribe(SUBJECT, "backends", self._answer)
        bucket = await registry.open_bucket(client)
        database, missed = self._service.database, set[str]()
        while True:
            alive = {entry.id for entry in await registry.entries(client, bucket)}
            missing = await asyncio.to_thread(database.read, _listed) - alive
            # Twice running, since a node that is new, or whose NATS is, has yet to write.
            if dead := missing & missed:
                await asyncio.to_thread(database.write, partial(_expire, dead))
            missed = missing
            await asyncio.sleep(registry.RENEW_EVERY / 2 if missing else registry.RENEW_EVERY)

    async def _answer(self, message: Msg) -> None:
        try:
            backend_call = BackendRequest.model_validate_json(message.data)
            headers = passed_on(httpx.Headers(backend_call.headers))
            response = await self._http.request(
                backend_call.method, backend_call.target, headers=headers, content=backend_call.body
            )
        except (ValueError, httpx.InvalidURL):
            response = httpx.Response(400, json={"error": "malformed", "message": "not an errand"})
        headers = passed_on(response.headers)
        outcome = BackendResponse(status=response.status_code, headers=headers, body=response.text)
        with contextlib.suppress(*ERRORS):
            await message.respond(outcome.model_dump_json().encode())


def _listed(db: Transaction) -> set[str]:
    nodes = select(servers.c.id).filter_by(credential=CLUSTER)
    return set(db.values(nodes.where(servers.c.expires > db.now)))


def _expire(ids: set[str], db: Transaction) -> None:
    """It keeps its matches for a while, in case it has only been cut off."""
    db.run(servers.update().where(servers.c.id.in_(ids)).values(expires=db.now))
