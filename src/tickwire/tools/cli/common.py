"""What the commands share: errors, and reading a game or a link from an argument."""

import contextlib
import functools
import importlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import typer

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.net.connect import refused
from tickwire.testing import Link
from tickwire.testing.link import STANDARD_LINKS
from tickwire.tools.lab.generated_input import any_hello

T = TypeVar("T")

_SLOW_IMPORT = 5.0
_GUARD = "If it has a loop, put that under: if __name__ == '__main__':"

LinkOption = Annotated[
    str, typer.Option(help="A simulated network: perfect, typical, bad, awful, or a trace file.")
]
HelloOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="For a game with a hello_class: a hello in the game's module, or a function there "
        "that makes one from a client's number. By default a random one is used.",
    ),
]


def options_under(heading: str) -> Callable[..., Any]:
    """`typer.Option`, for one panel of the help."""
    return functools.partial(typer.Option, rich_help_panel=heading)


def fail(message: str) -> NoReturn:
    typer.echo(f"error: {tw.printable(message)}", err=True)
    raise typer.Exit(1)


@contextlib.contextmanager
def errors_in_words(*kinds: type[Exception]) -> Iterator[None]:
    """Turn these errors, which the user can mend, into one line in place of a traceback."""
    try:
        yield
    except kinds as error:
        if isinstance(error, OSError) and error.strerror:
            fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        fail(str(error))


def read_link(text: str) -> Link:
    with errors_in_words(OSError, ValueError):
        if text.strip().lower() in STANDARD_LINKS or not set(text) & set("./\\"):
            return Link.named(text)
        return Link.from_trace(text)


def load_game(target: str) -> type[tw.Game]:
    return load_class(target, tw.Game, "games")


def load_hellos(game: type[tw.Game], name: str | None) -> Callable[[int], Any]:
    """From `--hello`, the function that gives each client's hello from its number."""
    if name is None:
        return functools.partial(any_hello, game)
    if (found := getattr(sys.modules[game.__module__], name, None)) is None:
        fail(f"--hello: the module {game.__module__} has nothing named {name}")

    def hello(number: int) -> Any:
        with errors_in_words(TypeError, ValueError):
            schema_of(game).hello.encode(made := found(number) if callable(found) else found)
        return made

    hello(0)
    return hello


def load_class(target: str, base: type[T], plural: str) -> type[T]:
    """MODULE:CLASS, from the current folder. A path such as games/arena.py:Arena works too, and a
    module that defines only one needs no class.
    """
    name, class_name = split_target(target)
    folder = Path.cwd()
    if path := as_path(name):
        path = path.resolve()
        folder, name = path.parent, path.stem
    sys.path.insert(0, str(folder))
    hint = f"Still importing {name}. {_GUARD}"
    timer = threading.Timer(_SLOW_IMPORT, typer.echo, [hint], {"err": True})
    try:
        timer.start()
        with refused(f"{name} joins a game as it is imported. {_GUARD}"):
            module = importlib.import_module(name.strip("."))
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            fail(f"there is no module {name} in {folder}")
        _show_their_part(error)
        raise typer.Exit(1) from None
    finally:
        timer.cancel()
    games = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    own = [key for key, value in games.items() if value.__module__ == module.__name__]
    found = f"its {plural} are {', '.join(games)}" if games else f"it has no {plural}"
    if not (class_name or own):
        fail(f"{name} defines no {plural}")
    if not class_name and len(own) > 1:
        fail(f"which of {name}? Name it as MODULE:CLASS; {found}")
    if (class_name := class_name or own[0]) not in games:
        fail(f"{name} has no {base.__name__} named {class_name}; {found}")
    return games[class_name]


def _show_their_part(error: Exception) -> None:
    """Print the traceback of a failed import, from the user's module on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_name != "<module>":
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def as_path(name: str) -> Path | None:
    """The path that this names, or None if it is a module's name."""
    name = name.replace("\\", "/")
    return Path(name).expanduser() if name.endswith(".py") or "/" in name else None


def split_target(target: str) -> tuple[str, str]:
    """The module or path, and the class if it is named."""
    name, colon, class_name = target.strip().rpartition(":")
    if not colon or set(class_name) & set("/\\"):  # that is a drive's colon
        name, class_name = target.strip(), ""
    if not name.strip(".") or (class_name and not class_name.isidentifier()):
        fail(f"name the game as MODULE:CLASS, such as arena:Arena, not {target!r}")
    return name, class_name
