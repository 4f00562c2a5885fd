"""`tickwire publish`."""

import re
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.net.settings import settings_file
from tickwire.tools.cli.common import errors_in_words, fail
from tickwire.tools.cli.online import DataOption, data_folder, extra


def publish(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What players are to have.")],
    name: Annotated[str | None, typer.Option(help="By default, the folder's.")] = None,
    data: DataOption = None,
    to: Annotated[
        Path | None, typer.Option(help="A folder for any web host, in place of the backend's.")
    ] = None,
    key_file: Annotated[
        Path | None,
        typer.Option(help="Made if it is missing; by default, in your settings folder."),
    ] = None,
    days: Annotated[float, typer.Option(min=1, max=36_500, help="Until it expires.")] = 365,
    version: Annotated[int | None, typer.Option(min=1, help="By default, the next.")] = None,
) -> None:
    """Make a signed version of a folder, for players' games to fetch."""
    with extra("backend-client"):
        from tickwire.backend.content import publishing
    name = name or re.sub(r"[^\w.-]+", "-", folder.expanduser().resolve().name)
    if not re.fullmatch(r"\w[\w.-]*", name):
        fail(f"give a --name of letters, digits, dots and dashes, and not {name!r}")
    repository = (to or data_folder(data) / "content") / name
    key_file = key_file or settings_file("publish.key")
    with errors_in_words(OSError, ValueError):
        identity = tw.Identity.load(key_file)
        made = publishing.publish(folder, repository, identity, days=days, version=version)
    typer.echo(
        f"Published version {made.version}: {made.files:,} files, {made.new_bytes:,} new bytes."
    )
    if made.skipped:
        typer.echo(tw.printable(f"Left out: {', '.join(made.skipped)}"))
    where = f"wherever you serve {repository}" if to else f"/v1/content/{name} on your backend"
    typer.echo(f"URL: {where}")
    typer.echo(f"Key for clients: {made.key}")
    typer.echo(f"Keep {key_file} safe. Without it, those clients can be given no more updates.")
