"""Servers and clients under asyncio.

These poll the same non-blocking sockets as the rest of Tickwire, and so work on any event loop,
including the one that Windows uses, which cannot watch a socket.
"""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from tickwire.client.client import Client
from tickwire.game.game import Game
from tickwire.net import connect as blocking
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.server import Server

G = TypeVar("G", bound=Game)

_POLL = 0.004


@contextlib.asynccontextmanager
async def serve(
    game: type[G] | G, port: int = DEFAULT_PORT, **options: Any
) -> AsyncIterator[Server[G]]:
    """Run a `tw.Server` as a task of this loop. Other tasks may use `server.game` freely."""
    server = Server(game, port, **options)
    task = asyncio.create_task(_run(server))
    # A loop that shuts down cancels every task, and the block may yet await a `server.call`.
    task.add_done_callback(lambda _: server.close() if task.cancelled() else None)
    try:
        await asyncio.sleep(0)  # The server is running by the time that the block starts.
        yield server
    finally:
        server.stop()
        try:
            await task
        finally:
            server.close()


async def _run(server: Server[G]) -> None:
    while (wait := server.update()) is not None:
        await asyncio.sleep(min(wait, _POLL))


@contextlib.asynccontextmanager
async def connect(game: type[G], address: Any, **options: Any) -> AsyncIterator[Client[G]]:
    """As `tw.connect`, but gives the client once it is connected, or raises `tw.Disconnected`."""
    address = await address if inspect.isawaitable(address) else address
    client = blocking.connect(game, address, **options)
    try:
        while not client.connected:
            client.update()
            await asyncio.sleep(_POLL)
        yield client
    finally:
        # Closing waits for the server, which may be a task of this very loop.
        await asyncio.to_thread(client.close)


async def frames(fps: float = 60) -> AsyncIterator[float]:
    """Yields `fps` times a second, with the seconds since the last time."""
    loop = asyncio.get_running_loop()
    due = last = loop.time()
    while True:
        due = max(due + 1 / fps, loop.time() - 1 / fps)
        await asyncio.sleep(max(due - loop.time(), 0))
        elapsed, last = loop.time() - last, loop.time()
        yield elapsed
