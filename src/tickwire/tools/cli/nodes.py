"""`tickwire node` and `tickwire nodes`."""

import asyncio
import contextlib
from collections.abc import Iterator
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
from tickwire.tools.cli.hosting import Hosting
from tickwire.tools.cli.serve_options import (
    GameArgument,
    InsecureFlag,
    ServeOptions,
    with_serve_options,
)

if TYPE_CHECKING:
    from tickwire.cluster.broker import Broker


_of_nats = options_under("Cluster")


NatsOption = Annotated[
    str | None,
    _of_nats(metavar="URL", envvar="TICKWIRE_NATS", help="nats:// or tls://[USER:PASSWORD@]HOST."),
]
CredsOption = Annotated[Path | None, _of_nats(help="A NATS .creds file.")]
AuthorityOption = Annotated[Path | None, _of_nats(help="The authority of its certificate, as PEM.")]
CertOption = Annotated[
    Path | None, _of_nats(help="A certificate to show it, with its key, as PEM.")
]


def open_broker(
    url: str | None, creds: Path | None, ca: Path | None, cert: Path | None, insecure: bool
) -> "Broker":
    if url is None:
        fail("give the cluster's NATS server as --nats URL, or in TICKWIRE_NATS")
    with online.extra("cluster"):
        from tickwire.cluster.broker import Broker
    with online.backend_errors():
        return Broker(url, creds, ca, cert, insecure)


@with_serve_options
def node(
    game: GameArgument,
    options: ServeOptions,
    nats: NatsOption = None,
    nats_creds: CredsOption = None,
    nats_ca: AuthorityOption = None,
    nats_cert: CertOption = None,
) -> None:
    """Run rooms as a node of a cluster, for the matches that its backend places here."""
    options.refuse("a node", "it reaches its backend through NATS", "backend")
    broker = open_broker(nats, nats_creds, nats_ca, nats_cert, options.insecure)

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


def nodes(
    nats: NatsOption = None,
    nats_creds: CredsOption = None,
    nats_ca: AuthorityOption = None,
    nats_cert: CertOption = None,
    insecure: InsecureFlag = False,
    drain: Annotated[
        str | None, typer.Option(metavar="NODE", help="By name or id: let it finish and stop.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the nodes of a cluster, or drain one."""
    broker = open_broker(nats, nats_creds, nats_ca, nats_cert, insecure)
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
