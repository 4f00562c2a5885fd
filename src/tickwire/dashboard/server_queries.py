"""What the dashboard's threads ask of a server. Each raises `TimeoutError` if it gets no answer."""

import contextlib
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from typing import TypeVar

from tickwire.net.server_loop import ServerLoop
from tickwire.server.overview import KickUnconfirmed, MaybeFuture, NoSuchPlayer, Overview
from tickwire.transport.room_names import room_name

T = TypeVar("T")

_PATIENCE = 5.0
_PAUSE = 0.2
_HANDOFF_RETRIES = 3


class NoSuchRoom(LookupError):
    """The room that was asked for is not open. The message is shown to the operator."""


def overview(server: ServerLoop, typed: str) -> Overview:
    """Every room, with the details of the one that is named, or else of the first. Unless someone
    has just asked about that room, this takes a second, in which its bandwidth is measured.
    """
    deadline, key = time.monotonic() + _PATIENCE, typed
    while time.monotonic() < deadline:
        found = _result(server.overview(key))
        if key != (meant := _key_of(typed, found.rooms)):
            key = meant
        elif found.details and found.details["sent"] is None:
            time.sleep(_PAUSE)
        else:
            return found
    raise TimeoutError


def _key_of(typed: str, keys: Collection[str]) -> str:
    """A room is named by its key, such as "room blue", or by its name as a player would type it."""
    if not typed:
        return min(keys, default="")
    if "" in keys:
        raise NoSuchRoom("This server has no rooms.")
    candidates = [typed, *(f"{kind} {typed}" for kind in ("room", "match", "zone"))]
    with contextlib.suppress(ValueError):
        candidates.append(f"room {room_name(typed)}")
    with contextlib.suppress(ValueError):
        kind, _, name = typed.strip().partition(" ")
        candidates.append(f"{kind.lower()} {room_name(name)}")
    for key in candidates:
        if key in keys:
            return key
    raise NoSuchRoom(f"There is no room named {typed!r:.80}.")


def kick(server: ServerLoop, handle: str, reason: str) -> None:
    """Raises `NoSuchPlayer` or `KickUnconfirmed`. After `TimeoutError` the kick is never done.

    A player who is being handed off is in neither zone for a moment, so the kick is retried.
    """
    for _ in range(_HANDOFF_RETRIES if server.game_class.zones else 0):
        with contextlib.suppress(NoSuchPlayer):
            return _result(server.kick(handle, reason), KickUnconfirmed)
        time.sleep(_PAUSE)
    return _result(server.kick(handle, reason), KickUnconfirmed)


def _result(job: Future[MaybeFuture[T]], unfinished: type[Exception] = TimeoutError) -> T:
    """Raises `unfinished` if the job has begun, and so cannot be withdrawn, but has no answer."""
    deadline = time.monotonic() + _PATIENCE
    wait([job], _PATIENCE)
    if job.cancel():  # A server that wakes up later must not run it.
        raise TimeoutError
    if not job.done():
        raise unfinished
    if not isinstance(answer := job.result(), Future):
        return answer
    if not wait([answer], max(deadline - time.monotonic(), _PAUSE)).done:
        raise unfinished
    return answer.result()
