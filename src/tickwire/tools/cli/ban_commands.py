"""`tickwire bans`."""

import contextlib
import math
import time
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.net.settings import settings_file
from tickwire.tools.cli.common import errors_in_words, fail
from tickwire.tools.cli.online import DatabaseOption, DataOption, open_database
from tickwire.tools.cli.output import print_table


def bans(
    file: Annotated[
        Path | None, typer.Argument(help="By default, the one that serve --public uses.")
    ] = None,
    add: Annotated[list[str] | None, typer.Option(metavar="IP", help="Ban this address.")] = None,
    reason: Annotated[str, typer.Option(help="What it is told.")] = "",
    hours: Annotated[float | None, typer.Option(help="By default, for good.")] = None,
    lift: Annotated[
        list[int] | None, typer.Option(metavar="NUMBER", min=0, max=1 << 62, help="End this ban.")
    ] = None,
    world: Annotated[
        str | None, typer.Option(metavar="NAME", help="Those of this world, in place of a file's.")
    ] = None,
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """List, add and lift bans. A running server heeds a change at the next join."""
    if (reason or hours is not None) and not add:
        fail("--reason and --hours go with --add")
    if (file and world) or (data and not world):
        fail("give either a file, or --world with its --data or --database")
    if file is not None and not add and not file.expanduser().exists():
        fail(f"there is no file {file}")
    with errors_in_words(OSError, ValueError), contextlib.ExitStack() as stack:
        if world is None:
            ban_list = tw.Bans(file or settings_file("bans.db"))
        else:
            stored = stack.enter_context(open_database(data, database))
            from tickwire.cluster.world_bans import WorldBans

            ban_list = WorldBans.of_existing(stored, world)
        seconds = math.inf if hours is None else hours * 3600
        for address in add or ():
            ban_list.add(address=address, reason=reason, seconds=seconds)
        for number in lift or ():
            ban_list.lift(number)
        ban_list.sync()
        rows = {str(ban.id): _in_words(ban) for ban in ban_list}
    print_table(rows) if rows else typer.echo("Nobody is banned.")


def _in_words(ban: tw.types.Ban) -> str:
    who = [ban.address, ban.key and f"key {ban.key.hex()[:16]}"]
    hours = (ban.until - time.time()) / 3600
    left = "for good" if ban.until == math.inf else f"{hours:,.1f} h left"
    return ", ".join(str(part) for part in (*who, left, ban.reason) if part)
