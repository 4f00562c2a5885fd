"""`tickwire world`."""

import asyncio
import contextlib
from typing import Annotated

import typer

from tickwire.cluster.agones import Sidecar
from tickwire.net.address import DEFAULT_PORT
from tickwire.tools.cli import hosting, monitoring, nodes, online
from tickwire.tools.cli.backend import DatabaseOption, open_database
from tickwire.tools.cli.common import (
    PasswordOption,
    PublicFlag,
    errors_in_words,
    fail,
    load_game,
    log_to_terminal,
)


def world(
    game: hosting.GameArgument,
    name: Annotated[str | None, typer.Option(help="Of the world; by default the game's.")] = None,
    data: online.DataOption = None,
    database: DatabaseOption = None,
    nats: nodes.NatsOption = None,
    nats_creds: nodes.CredsOption = None,
    nats_ca: nodes.AuthorityOption = None,
    nats_cert: nodes.CertOption = None,
    insecure: hosting.InsecureFlag = False,
    port: hosting.PortOption = DEFAULT_PORT,
    public: PublicFlag = False,
    password: PasswordOption = None,
    address: hosting.AddressOption = None,
    metrics: monitoring.MetricsOption = None,
    dashboard: monitoring.DashboardFlag = False,
    dashboard_port: monitoring.DashboardPortOption = None,
) -> None:
    """Run a node of a lasting world with zones. Start more with the same --nats and --database."""
    cls = load_game(game)
    with online.extra("cluster"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.cluster import broker as brokers
        from tickwire.cluster.world_server import WorldServer
    broker = nodes.open_broker(nats, nats_creds, nats_ca, nats_cert, insecure) if nats else None
    stored = open_database(data, database, create=True)
    log_to_terminal()
    with contextlib.closing(stored), errors_in_words(OSError, ValueError, DBAPIError):
        if broker:
            asyncio.run(brokers.try_out(broker))
        sidecar = Sidecar.find()
        server = WorldServer(
            cls,
            stored,
            port,
            broker=broker,
            world=name,
            public=public,
            password=password,
            address=address or (sidecar.address() if sidecar else None),
        )
        hosting.stop_on_signals(server)
        watch = monitoring.Monitoring(metrics, dashboard, dashboard_port)
        with hosting.attended(server, sidecar), server, watch.over(server):
            typer.echo(f"Database: {stored.name}")
            typer.echo(f"Serving the world of {cls.__name__}. Invite: {server.invite}")
            server.run()
    if failure := server.zone_host.failure:
        fail(f"a zone could not run here: {failure}")
