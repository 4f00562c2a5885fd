"""The nodes of a cluster: a JetStream bucket in which each renews its entry, or loses it."""

import asyncio
import contextlib
from typing import Annotated, Literal

from nats.aio.client import Client
from nats.js.api import StorageType
from nats.js.errors import InvalidKeyError, KeyNotFoundError
from nats.js.kv import KeyValue
from pydantic import StringConstraints

from tickwire.backend.models.common import Count, Id, Label, ResponseModel, Title
from tickwire.cluster.broker import TIMEOUT

RENEW_EVERY, LIFE = 1.0, 3.0
DRAIN = "tickwire.drain."
"""The subject on which a node is told to, with its id."""
_BUCKET, _MOST_BYTES = "tickwire_nodes", 4096


class NodeEntry(ResponseModel):
    version: Literal[1] = 1
    id: Id
    """The same as on a backend's list."""
    invite: Annotated[str, StringConstraints(max_length=400, pattern=r"^[!-~]+$")]
    game: Label
    name: Title
    region: Label
    players: Count
    rooms: Count
    capacity: Count
    draining: bool


async def open_bucket(client: Client) -> KeyValue:
    """Whoever comes first makes it, after a restart of NATS too."""
    return await client.jetstream(timeout=TIMEOUT).create_key_value(
        bucket=_BUCKET, ttl=LIFE, storage=StorageType.MEMORY, max_value_size=_MOST_BYTES
    )


async def entries(client: Client, bucket: KeyValue) -> list[NodeEntry]:
    """Anything else that is there is passed over. A watch would not do, since it can say that it
    has given every key before it has.
    """

    async def read(key: str) -> NodeEntry | None:
        with contextlib.suppress(ValueError, KeyNotFoundError, InvalidKeyError):
            entry = NodeEntry.model_validate_json((await bucket.get(key)).value or b"")
            return entry if entry.id == key else None
        return None

    stream = await client.jetstream(timeout=TIMEOUT).stream_info(f"KV_{_BUCKET}", ">")
    keys = sorted(subject.rpartition(".")[2] for subject in stream.state.subjects or ())
    return list(filter(None, await asyncio.gather(*map(read, keys))))
