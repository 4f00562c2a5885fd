"""What the commands that talk to a backend share. Its extra is imported only once it is needed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tickwire.net.atomic import is_vacant
from tickwire.tools.cli.common import errors_in_words, fail, options_under, settings_file
from tickwire.transport.origins import is_this_machine

TOKEN_FILE = "server.token"


_of_backend = options_under("Backend")


BackendOption = Annotated[str | None, _of_backend(metavar="URL", help="A Tickwire backend.")]
ViaOption = Annotated[
    str | None,
    _of_backend(metavar="URL", help="Use a join code from this backend. No port need be open."),
]
TokenFileOption = Annotated[
    Path | None,
    _of_backend(envvar="TICKWIRE_TOKEN_FILE", help="Holds this game server's token for it."),
]
RegionOption = Annotated[str, _of_backend(help="Such as eu-west.")]
DataOption = Annotated[
    Path | None, typer.Option(help="The backend's folder; by default, in your settings folder.")
]


def data_folder(given: Path | None) -> Path:
    return (given or settings_file("backend")).expanduser()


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
