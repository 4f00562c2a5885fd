"""The nodes of a cluster: a JetStream bucket in which each renews its entry, or loses it."""

import asyncio
import contextlib
from typing import Annotated, Literal

from nats.aio.client import Client
from nats.js.api import StorageType
from nats.js.errors import InvalidKeyError, KeyNotFoundError
from nats.js.kv import KeyValue
from pydantic import StringConstraints

from tickwire.backend.match_models import Version
from tickwire.backend.models import Count, Id, Label, ResponseModel, Title
from tickwire.cluster.broker import TIMEOUT

RENEW_EVERY, LIFE = 1.0, 3.0
DRAIN = "tickwire.drain."
"""With a node's id added, this is the subject on which that node is told to drain."""
_BUCKET, _MOST_BYTES = "tickwire_nodes", 4096


class NodeEntry(ResponseModel):
    """What a node says about itself in the registry."""

    version: Literal[1] = 1
    """The version of this entry's format."""
    id: Id
    """The node has this same id on its backend's server list."""
    invite: Annotated[str, StringConstraints(max_length=400, pattern=r"^[!-~]+$")]
    game: Label
    server_version: Version | None = None
    """The version that a client must have to join it."""
    game_version: Title = ""
    name: Title
    region: Label
    players: Count
    rooms: Count
    capacity: Count
    draining: bool


async def open_bucket(client: Client) -> KeyValue:
    """This creates the bucket if it is missing, as it is after a restart of NATS."""
    return await client.jetstream(timeout=TIMEOUT).create_key_value(
        bucket=_BUCKET, ttl=LIFE, storage=StorageType.MEMORY, max_value_size=_MOST_BYTES
    )


async def entries(client: Client, bucket: KeyValue) -> list[NodeEntry]:
    """Read every valid entry. This lists the keys itself, because the client's watch can say that
    it has given every key before it has.
    """

    async def read(key: str) -> NodeEntry | None:
        with contextlib.suppress(ValueError, KeyNotFoundError, InvalidKeyError):
            entry = NodeEntry.model_validate_json((await bucket.get(key)).value or b"")
            return entry if entry.id == key else None
        return None

    stream = await client.jetstream(timeout=TIMEOUT).stream_info(f"KV_{_BUCKET}", ">")
    keys = sorted(subject.rpartition(".")[2] for subject in stream.state.subjects or ())
    return list(filter(None, await asyncio.gather(*map(read, keys))))
