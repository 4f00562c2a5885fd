"""`tickwire node` and `tickwire nodes`."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tickwire as tw
from tickwire.tools.cli import online
from tickwire.tools.cli.common import (
    JsonFlag,
    fail,
    load_game,
    options_under,
    print_json,
    print_table,
)
from tickwire.tools.cli.serve_options import (
    GameArgument,
    InsecureFlag,
    ServeOptions,
    with_option_groups,
)
from tickwire.tools.cli.server_builder import Hosting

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
        """None if no NATS option was given."""
        if self == NatsOptions():
            return None
        url, insecure = self.nats or fail(_NO_URL), insecure or self.nats_insecure
        with online.extra("cluster"):
            from tickwire.cluster.broker import Broker
        with online.backend_errors():
            return Broker(url, self.nats_creds, self.nats_ca, self.nats_cert, insecure)


@with_option_groups
def node(game: GameArgument, options: ServeOptions, cluster: NatsOptions) -> None:
    """Run rooms as a node of a cluster, for the matches that its backend places here."""
    options.refuse("a node", "it reaches its backend through NATS", "backend", "token_file")
    broker = cluster.broker(options.insecure) or fail(_NO_URL)

    @contextlib.contextmanager
    def in_cluster(server: Any) -> Iterator[None]:
        from tickwire.cluster.node import Node

        with online.backend_errors():
            node = Node(server, broker, name=options.name, region=options.region)
        with node:
            typer.echo(f"Node: {node.id}, on {broker.name}")
            yield

    options.rooms, options.lan = True, bool(options.lan)
    Hosting(load_game(game), options).serve(in_cluster)


@with_option_groups
def nodes(
    cluster: NatsOptions,
    insecure: InsecureFlag = False,
    drain: Annotated[
        str | None, typer.Option(metavar="NODE", help="By name or id: let it finish and stop.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the nodes of a cluster, or drain one."""
    broker = cluster.broker(insecure) or fail(_NO_URL)
    from tickwire.cluster import node

    with online.backend_errors():
        found = asyncio.run(node.check(broker))
        if drain is not None:
            named = [each for each in found if drain.strip() in (each.id, each.name or each.id)]
            if len(named) != 1:
                fail(f"{len(named)} nodes have the name or id {drain!r}")
            asyncio.run(node.drain(broker, named[0].id))
            return typer.echo(f"Draining {named[0].id}.")
    if as_json:
        return print_json([each.model_dump() for each in found])
    rows = {
        each.id: tw.printable(
            f"{each.game} in {each.region}: {each.players} players, {each.rooms} rooms"
            f"{', draining' * each.draining}  {each.name}"
        )
        for each in found
    }
    return print_table(rows) if rows else typer.echo("The cluster has no nodes.")
