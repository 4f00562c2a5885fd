"""`tickwire node` and `tickwire nodes`."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tickwire as tw
from tickwire.net.address import DEFAULT_PORT
from tickwire.tools.cli import hosting, monitoring, online
from tickwire.tools.cli.common import (
    JsonFlag,
    PasswordOption,
    PublicFlag,
    fail,
    load_game,
    options_under,
    print_json,
    print_table,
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


@dataclass
class _NodeMembership:
    broker: "Broker"
    name: str
    region: str

    @contextlib.contextmanager
    def agent(self, server: Any, address: str | None) -> Iterator[None]:
        from tickwire.cluster.node import Node

        with online.backend_errors():
            node = Node(server, self.broker, name=self.name, region=self.region)
        with node:
            typer.echo(f"Node: {node.id}, on {self.broker.name}")
            yield


def node(
    game: hosting.GameArgument,
    nats: NatsOption = None,
    nats_creds: CredsOption = None,
    nats_ca: AuthorityOption = None,
    nats_cert: CertOption = None,
    workers: hosting.WorkersOption = 0,
    max_rooms: hosting.MaxRoomsOption = None,
    port: hosting.PortOption = DEFAULT_PORT,
    public: PublicFlag = False,
    password: PasswordOption = None,
    address: hosting.AddressOption = None,
    key_file: hosting.KeyFileOption = None,
    ban_file: hosting.BanFileOption = None,
    metrics: monitoring.MetricsOption = None,
    dashboard: monitoring.DashboardFlag = False,
    dashboard_port: monitoring.DashboardPortOption = None,
    insecure: hosting.InsecureFlag = False,
    name: hosting.NameOption = "",
    region: online.RegionOption = "default",
) -> None:
    """Run rooms as a node of a cluster, for the matches that its backend places here."""
    broker = open_broker(nats, nats_creds, nats_ca, nats_cert, insecure)
    watch = monitoring.Monitoring(metrics, dashboard, dashboard_port)
    options = hosting.Hosting(
        port, public, password, address, key_file, ban_file, watch, None, False
    )
    options.use_rooms(True, workers, max_rooms)
    options.run(load_game(game), None, _NodeMembership(broker, name, region))


def nodes(
    nats: NatsOption = None,
    nats_creds: CredsOption = None,
    nats_ca: AuthorityOption = None,
    nats_cert: CertOption = None,
    insecure: hosting.InsecureFlag = False,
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
