"""The ways to watch a server that a command runs: its metrics and its dashboard."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from tickwire.dashboard import Dashboard
from tickwire.net.server_loop import ServerLoop
from tickwire.tools.cli.common import errors_in_words, fail, options_under
from tickwire.tools.cli.online import extra

TOKEN_VARIABLE = "TICKWIRE_DASHBOARD_TOKEN"


_of_watching = options_under("Watching")


MetricsOption = Annotated[
    str | None,
    _of_watching(
        metavar="[HOST:]PORT", help="Serve Prometheus metrics; on loopback if there is no host."
    ),
]
DashboardFlag = Annotated[
    bool, _of_watching("--dashboard", help="Serve a live page about it, on loopback.")
]
DashboardPortOption = Annotated[
    int | None, _of_watching(min=0, max=65535, help="For the dashboard; by default, any.")
]


@dataclass
class Monitoring:
    metrics: str | None
    dashboard: bool
    dashboard_port: int | None

    @contextlib.contextmanager
    def over(self, server: ServerLoop) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.metrics is not None:
                stack.enter_context(_exporter(server, self.metrics))
            if self.dashboard or self.dashboard_port is not None:
                stack.enter_context(_dashboard(server, self.dashboard_port or 0))
            yield


def _dashboard(server: ServerLoop, port: int) -> Dashboard:
    with errors_in_words(ValueError):
        try:
            dashboard = Dashboard(server, port, os.environ.get(TOKEN_VARIABLE, "").strip())
        except OSError as error:
            fail(f"cannot serve the dashboard on port {port}: {error.strerror}")
    typer.echo(f"Dashboard: {dashboard.url}")
    return dashboard


def _exporter(server: ServerLoop, where: str) -> contextlib.AbstractContextManager[Any]:
    with extra("metrics"):
        from tickwire.metrics import Exporter
    host, _, port = where.strip().rpartition(":")
    if not (port.isdecimal() and int(port) <= 65535):
        fail(f"--metrics takes a port or HOST:PORT, not {where!r}")
    try:
        exporter = Exporter(server, int(port), host.strip("[]") or "127.0.0.1")
    except (OSError, UnicodeError) as error:
        fail(f"cannot serve metrics at {where}: {getattr(error, 'strerror', error)}")
    typer.echo(f"Metrics: http://{host or '127.0.0.1'}:{exporter.port}/metrics")
    return exporter
