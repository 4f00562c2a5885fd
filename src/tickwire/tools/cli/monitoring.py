"""The ways to watch a server that a command runs: its metrics and its dashboard."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import typer

from tickwire.dashboard import Dashboard
from tickwire.net.server_loop import ServerLoop
from tickwire.tools.cli.common import errors_in_words, fail
from tickwire.tools.cli.online import extra
from tickwire.tools.cli.serve_options import ServeOptions

TOKEN_VARIABLE = "TICKWIRE_DASHBOARD_TOKEN"


@contextlib.contextmanager
def monitored(server: ServerLoop, options: ServeOptions) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if options.metrics is not None:
            stack.enter_context(_exporter(server, options.metrics))
        if options.dashboard or options.dashboard_port is not None:
            stack.enter_context(_dashboard(server, options.dashboard_port or 0))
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
