"""`tickwire admin`: works on the backend's database itself, so the backend need not be running."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickwire.tools.cli.common import errors_in_words, fail
from tickwire.tools.cli.online import DatabaseOption, DataOption, backend_errors, open_database
from tickwire.tools.cli.output import print_table

if TYPE_CHECKING:
    from tickwire.backend.service.database import Transaction

app = typer.Typer(help="Look after a backend.", no_args_is_help=True)

Account = Annotated[str, typer.Argument(help="A name or an id.")]


@contextlib.contextmanager
def _changing(data: Path | None, url: str | None) -> Iterator["Transaction"]:
    database = open_database(data, url)
    from tickwire.backend.service.problems import Problem

    transaction = database.transaction(writes=True)
    with database, backend_errors(), errors_in_words(Problem), transaction as db:
        yield db


@app.command()
def tokens(
    add: Annotated[str | None, typer.Option(metavar="NAME", help="Print a new one, once.")] = None,
    list_only: Annotated[
        bool, typer.Option("--list-only", help="For a server that you do not run yourself.")
    ] = False,
    revoke: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """List, add and revoke the tokens of game servers."""
    with _changing(data, database) as db:
        from tickwire.backend.service import administration

        if revoke:
            administration.revoke(db, revoke)
        token = add and administration.add_credential(db, add, trusted=not list_only)
        kinds = administration.credential_kinds(db)
    typer.echo(token) if token else print_table(kinds)


@app.command()
def ban(
    account: Account,
    reason: str = "",
    hours: Annotated[float | None, typer.Option(min=0.01, help="By default, for good.")] = None,
    erase_scores: Annotated[bool, typer.Option("--erase-scores")] = False,
    lift: Annotated[bool, typer.Option("--lift", help="End the ban.")] = False,
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Ban an account, or end its ban."""
    with _changing(data, database) as db:
        from tickwire.backend.models import BanRequest
        from tickwire.backend.service import account_bans, administration

        id, seconds = administration.look_up(db, account).id, hours and hours * 3600
        if lift:
            account_bans.lift(db, id)
        else:
            ban = BanRequest(reason=reason, seconds=seconds, erase_scores=erase_scores)
            account_bans.impose(db, id, ban)
    typer.echo(f"{id} is {'no longer ' * lift}banned.")


@app.command()
def reset_password(
    account: Account, data: DataOption = None, database: DatabaseOption = None
) -> None:
    """Give an account a new password, print it, and sign it out everywhere."""
    with _changing(data, database) as db:
        from tickwire.backend.service import administration

        administration.set_password(db, account, password := secrets.token_urlsafe(12))
    typer.echo(password)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Copy an SQLite database as of one moment, while the backend runs."""
    with open_database(data, database) as opened:
        if not opened.is_sqlite:
            fail("back PostgreSQL up with pg_dump")
        with errors_in_words(OSError):
            opened.copy_to(file.expanduser())
    typer.echo(f"Wrote {file}. To restore it, make it the backend.db of a new --data folder.")
