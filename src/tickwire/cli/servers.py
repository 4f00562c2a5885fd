"""`tickwire servers`."""

import json
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import tickwire as tw
from tickwire.cli.common import JsonFlag, fail
from tickwire.cli.online import BackendOption, backend_errors


def servers(
    backend: BackendOption = None,
    game: Annotated[str | None, typer.Option(help="The name of its class.")] = None,
    region: str | None = None,
    has_room: Annotated[bool, typer.Option("--has-room", help="Leave out the full ones.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List a backend's game servers, with their pings."""
    if backend is None:
        fail("give --backend URL")
    with backend_errors():
        from tickwire.backend import Backend

        with Backend(backend, insecure=True, patience=1) as client:  # it sends no token
            found = client.servers(game, region=region, has_room=has_room or None).result()
    if as_json:
        typer.echo(json.dumps([server.model_dump() for server in found], indent=2))
        return
    table = Table("Name", "Game", "Region", "Players", "Ping", "To join", box=None, pad_edge=False)
    for server in found:
        ping = "no answer" if server.ping is None else f"{server.ping * 1000:.0f} ms"
        how = f"queue {server.queue}" if server.queue else server.invite
        how += " (password)" * server.password + " (ticket)" * (
            server.tickets_only and not server.queue
        )
        cells = (
            server.name,
            server.game,
            server.region,
            f"{server.players}/{server.max_players}",
            ping,
            how,
        )
        table.add_row(*(Text(tw.printable(cell)) for cell in cells))
    # As wide as it needs, since an invite that is cut short is of no use.
    Console(width=1000).print(table if found else "No servers are listed.")
