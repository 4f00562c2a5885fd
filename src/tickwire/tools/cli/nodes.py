"""The commands of a cluster: `tickwire node`, `nodes` and `world`."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tickwire.tools.cli import online, serve_options
from tickwire.tools.cli.common import errors_in_words, fail, options_under
from tickwire.tools.cli.output import JsonFlag, print_json, print_table
from tickwire.tools.cli.serve_options import GameArgument, ServeOptions, with_option_groups
from tickwire.tools.cli.web import SiteOptions, WebFlag

if TYPE_CHECKING:
    from tickwire.cluster.broker import Broker

_NO_URL = "give the cluster's NATS server as --nats URL, or in TICKWIRE_NATS"
_of_nats = options_under("Cluster")


@dataclass
class NatsOptions:
    """How a command is to reach NATS. Each field is an option of the same name."""

    nats: Annotated[
        str | None,
        _of_nats(
            metavar="URL", envvar="TICKWIRE_NATS", help="nats:// or tls://[USER:PASSWORD@]HOST."
        ),
    ] = None
    nats_creds: Annotated[Path | None, _of_nats(help="A NATS .creds file.")] = None
    nats_ca: Annotated[Path | None, _of_nats(help="Its certificate's authority, as PEM.")] = None
    nats_cert: Annotated[Path | None, _of_nats(help="A client certificate and key, as PEM.")] = None
    nats_insecure: Annotated[
        bool, _of_nats("--nats-insecure", help="Allow NATS, and nothing else, without TLS.")
    ] = False

    def broker(self, insecure: bool) -> "Broker | None":
        """None if no NATS option was given. An empty URL counts as none."""
        if not any(astuple(self)):
            return None
        url, insecure = self.nats or fail(_NO_URL), insecure or self.nats_insecure
        with online.extra("cluster"):
            from tickwire.cluster.broker import Broker
        with online.backend_errors():
            return Broker(url, self.nats_creds, self.nats_ca, self.nats_cert, insecure)


@with_option_groups
def node(
    game: GameArgument,
    options: ServeOptions,
    cluster: NatsOptions,
    site: SiteOptions,
    web: WebFlag = False,
) -> None:
    """Run rooms as a node of a cluster, for the matches that its backend places here."""
    options.refuse("a node", "it reaches its backend through NATS", "backend", "token_file")
    options.refuse("a node", "its matches are played once, on whichever node is free", "save")
    broker = cluster.broker(options.insecure) or fail(_NO_URL)

    @contextlib.contextmanager
    def in_cluster(server: Any) -> Iterator[None]:
        from tickwire.cluster.node import Node

        with online.backend_errors():
            listed: dict[str, Any] = {"name": options.name, "region": options.region}
            node = Node(server, broker, tickets_only=options.tickets_only, **listed)
        with node:
            typer.echo(f"Node: {node.id}, on {broker.name}")
            yield

    options.rooms, options.lan = True, bool(options.lan)
    site.hosting(game, options, web=web).serve(in_cluster)


@with_option_groups
def nodes(
    cluster: NatsOptions,
    insecure: serve_options.InsecureFlag = False,
    drain: Annotated[
        str | None, typer.Option(metavar="NODE", help="By name or id: let it finish and stop.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the nodes of a cluster, or drain one."""
    broker = cluster.broker(insecure) or fail(_NO_URL)
    from tickwire.backend.versions import describe_version
    from tickwire.cluster import node

    with online.backend_errors():
        found = asyncio.run(node.list_nodes(broker))
        if drain is not None:
            named = [each for each in found if drain.strip() in (each.id, each.name or each.id)]
            if len(named) != 1:
                fail(f"{len(named)} nodes have the name or id {drain!r}")
            asyncio.run(node.drain(broker, named[0].id))
            return typer.echo(f"Draining {named[0].id}.")
    if as_json:
        return print_json([each.model_dump() for each in found])
    rows = {
        each.id: f"{each.game} {describe_version(each.server_version, each.game_version)} "
        f"in {each.region}: {each.players} players, {each.rooms} rooms"
        f"{', draining' * each.draining}  {each.name}"
        for each in found
    }
    return print_table(rows) if rows else typer.echo("The cluster has no nodes.")


@with_option_groups
def world(
    game: GameArgument,
    options: ServeOptions,
    cluster: NatsOptions,
    site: SiteOptions,
    web: WebFlag = False,
    data: online.DataOption = None,
    database: online.DatabaseOption = None,
) -> None:
    """Run a node of a lasting world with zones. Start more with the same --nats and --database."""
    with online.extra("cluster"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.cluster.world_server import NO_TICKETS, NOT_FOR_A_WORLD, WorldServer
    options.refuse("a world", NOT_FOR_A_WORLD["via"], "via")
    options.refuse("a world", NOT_FOR_A_WORLD["identity"], "key_file")
    options.refuse("a world", NOT_FOR_A_WORLD["bans"], "ban_file")
    options.refuse("a world", NOT_FOR_A_WORLD["save"], "save")
    options.refuse("a world", NO_TICKETS, "backend", "token_file", "region", "tickets_only")
    why = "it runs zones and not rooms. For more processes, start more nodes"
    options.refuse("a world", why, "rooms", "workers", "max_rooms")
    broker, hosting = cluster.broker(options.insecure), site.hosting(game, options, web=web)
    stored = online.open_database(data, database, create=True)
    with stored, errors_in_words(OSError, ValueError, DBAPIError):
        if broker:
            asyncio.run(broker.check())
        cls, port, given = hosting.game, options.port, hosting.server_options
        server = WorldServer(cls, stored, port, broker=broker, world=options.name, **given)
        typer.echo(f"Database: {stored.name}")
        hosting.run(server, "the world of ")
    if failure := server.zone_host.failure:
        fail(f"a zone could not run here: {failure}")
