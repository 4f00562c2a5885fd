"""What the commands that talk to a backend share. Its extra is imported only once it is needed."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickwire.net.atomic import is_vacant
from tickwire.net.settings import settings_file
from tickwire.tools.cli.common import errors_in_words, fail, options_under
from tickwire.transport.origins import is_this_machine

if TYPE_CHECKING:
    from tickwire.backend.service.database import Database

TOKEN_FILE = "server.token"
of_backend = options_under("Backend")

BackendOption = Annotated[str | None, of_backend(metavar="URL", help="A Tickwire backend.")]
ViaOption = Annotated[
    str | None,
    of_backend(metavar="URL", help="Use a join code from this backend. No port need be open."),
]
TokenFileOption = Annotated[
    Path | None,
    of_backend(envvar="TICKWIRE_TOKEN_FILE", help="Holds this game server's token for it."),
]
DataOption = Annotated[
    Path | None, typer.Option(help="The backend's folder; by default, in your settings folder.")
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="TICKWIRE_DATABASE",
        help="postgresql://USER:PASSWORD@HOST/NAME, in place of SQLite.",
    ),
]


def data_folder(given: Path | None) -> Path:
    return (given or settings_file("backend")).expanduser()


def open_database(data: Path | None, url: str | None, *, create: bool = False) -> "Database":
    with extra("backend"):
        from tickwire.backend.service.database import Database, sqlite_url
    path = data_folder(data) / "backend.db"
    if not (url or create or path.exists()):
        fail(f"there is no database in {path.parent}. Give the backend's --data or --database")
    with errors_in_words(OSError, ValueError):
        return Database(url or sqlite_url(path), time.time)


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """A block of imports that need this extra. If it is missing, say how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        fail(f'this needs the {name} extra, for {error.name}: pip install "tickwire[{name}]"')


@contextlib.contextmanager
def backend_errors() -> Iterator[None]:
    with extra("backend-client"):
        from pydantic import ValidationError

        from tickwire.backend import BackendError
    with errors_in_words(BackendError, OSError, ValueError):
        try:
            yield
        except ValidationError as error:
            fail("; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()))


def server_token(url: str, file: Path | None) -> str | None:
    """Read a game server's token. With no file, that of a backend on this machine, if it is one."""
    from tickwire.backend.request_thread import parse_url

    if file is None:
        file = data_folder(None) / TOKEN_FILE
        if not is_this_machine(parse_url(url).host) or is_vacant(file):
            return None
    return file.expanduser().read_text("utf-8-sig", errors="replace")
