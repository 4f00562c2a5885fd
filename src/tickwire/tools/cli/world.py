"""`tickwire world`."""

import asyncio
import contextlib

import typer

from tickwire.tools.cli import nodes, online
from tickwire.tools.cli.backend import DatabaseOption, open_database
from tickwire.tools.cli.common import errors_in_words, fail, load_game
from tickwire.tools.cli.hosting import Hosting
from tickwire.tools.cli.serve_options import (
    GameArgument,
    ServeOptions,
    with_serve_options,
)


@with_serve_options
def world(
    game: GameArgument,
    options: ServeOptions,
    data: online.DataOption = None,
    database: DatabaseOption = None,
    nats: nodes.NatsOption = None,
    nats_creds: nodes.CredsOption = None,
    nats_ca: nodes.AuthorityOption = None,
    nats_cert: nodes.CertOption = None,
) -> None:
    """Run a node of a lasting world with zones. Start more with the same --nats and --database."""
    cls = load_game(game)
    with online.extra("cluster"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.cluster.broker import try_out
        from tickwire.cluster.world_server import NO_TICKETS, NOT_FOR_A_WORLD, WorldServer
    options.refuse("a world", NOT_FOR_A_WORLD["via"], "via")
    options.refuse("a world", NOT_FOR_A_WORLD["identity"], "key_file")
    options.refuse("a world", NOT_FOR_A_WORLD["bans"], "ban_file")
    options.refuse("a world", NO_TICKETS, "backend", "region")
    why = "it runs zones and not rooms. For more processes, start more nodes"
    options.refuse("a world", why, "rooms", "workers", "max_rooms")
    given = nats, nats_creds, nats_ca, nats_cert, options.insecure
    broker, hosting = nodes.open_broker(*given) if nats else None, Hosting(cls, options)
    stored = open_database(data, database, create=True)
    with contextlib.closing(stored), errors_in_words(OSError, ValueError, DBAPIError):
        if broker:
            asyncio.run(try_out(broker))
        server = WorldServer(
            cls, stored, options.port, broker=broker, world=options.name, **hosting.server_options
        )
        typer.echo(f"Database: {stored.name}")
        hosting.run(server, "the world of ")
    if failure := server.zone_host.failure:
        fail(f"a zone could not run here: {failure}")
