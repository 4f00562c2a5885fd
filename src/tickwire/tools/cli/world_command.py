"""`tickwire world`."""

import asyncio
import contextlib

import typer

from tickwire.tools.cli import nodes, online
from tickwire.tools.cli.backend import DatabaseOption, open_database
from tickwire.tools.cli.common import errors_in_words, fail, load_game
from tickwire.tools.cli.serve_options import GameArgument, ServeOptions, with_option_groups
from tickwire.tools.cli.server_builder import Hosting


@with_option_groups
def world(
    game: GameArgument,
    options: ServeOptions,
    cluster: nodes.NatsOptions,
    data: online.DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Run a node of a lasting world with zones. Start more with the same --nats and --database."""
    cls = load_game(game)
    with online.extra("cluster"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.cluster.world_server import NO_TICKETS, NOT_FOR_A_WORLD, WorldServer
    options.refuse("a world", NOT_FOR_A_WORLD["via"], "via")
    options.refuse("a world", NOT_FOR_A_WORLD["identity"], "key_file")
    options.refuse("a world", NOT_FOR_A_WORLD["bans"], "ban_file")
    options.refuse("a world", NO_TICKETS, "backend", "token_file", "region")
    why = "it runs zones and not rooms. For more processes, start more nodes"
    options.refuse("a world", why, "rooms", "workers", "max_rooms")
    broker, hosting = cluster.broker(options.insecure), Hosting(cls, options)
    stored = open_database(data, database, create=True)
    with contextlib.closing(stored), errors_in_words(OSError, ValueError, DBAPIError):
        if broker:
            asyncio.run(broker.check())
        server = WorldServer(
            cls, stored, options.port, broker=broker, world=options.name, **hosting.server_options
        )
        typer.echo(f"Database: {stored.name}")
        hosting.run(server, "the world of ")
    if failure := server.zone_host.failure:
        fail(f"a zone could not run here: {failure}")
