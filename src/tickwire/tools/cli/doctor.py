"""`tickwire doctor`."""

import importlib.metadata
import platform
from typing import Annotated

import typer

import tickwire as tw
from tickwire import _build
from tickwire.net.address import Address
from tickwire.net.web_options import NO_WEBSOCKETS, has_websockets
from tickwire.tools.cli.common import HelloOption, errors_in_words, fail, load_game, load_hellos
from tickwire.tools.cli.diagnosis import Diagnosis, diagnose, diagnose_code
from tickwire.tools.cli.online import ViaOption
from tickwire.tools.cli.output import JsonFlag, print_json, print_result, print_table
from tickwire.tools.cli.serve_options import PasswordOption
from tickwire.transport.handshake import PROTOCOL_VERSION


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def doctor(
    address: Annotated[str | None, typer.Argument(help="An address, invite or code.")] = None,
    game: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CLASS", help="Compare the game too, by joining for a moment."),
    ] = None,
    via: ViaOption = None,
    password: PasswordOption = None,
    hello: HelloOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say why an address cannot be joined. With none, report on this installation."""
    if hello and not game:
        fail("--hello needs --game")
    if address is not None:
        _report(_examine(address, via, game, password, hello), as_json)
    elif game or via:
        fail("--game and --via need an address or a code to try")
    else:
        _examine_installation(as_json)


def _examine(
    address: str, via: str | None, game: str | None, password: str | None, hello_name: str | None
) -> Diagnosis:
    cls = load_game(game) if game else None
    hello = load_hellos(cls, hello_name)(0) if cls else None
    with errors_in_words(ValueError):
        if via:
            return diagnose_code(address, via, cls, password, hello)
        where, _ = Address.for_joining(address, password if game else None, None)
    if where.is_web and not has_websockets():
        fail(NO_WEBSOCKETS)
    return diagnose(where, cls, password, hello)


def _report(found: Diagnosis, as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        print_table(found.checks)
        typer.echo(f"\n{tw.printable(found.verdict)}")
        for advice in found.advice:
            typer.echo(f"- {tw.printable(advice)}")
    raise typer.Exit(1 if found.problem else 0)


def _examine_installation(as_json: bool) -> None:
    report = {
        "tickwire": _version("tickwire"),
        "protocol": PROTOCOL_VERSION,
        "compiled": _build.is_compiled(),
        "python": platform.python_version(),
        "platform": platform.platform(),
    }
    for package in ("numpy", "cryptography", "pygame-ce", "websockets"):
        report[package] = _version(package)
    slow = "it works, more slowly. Install a C compiler, then install Tickwire again"
    rows = {name: value or "not installed" for name, value in report.items()}
    rows["compiled"] = "yes" if _build.is_compiled() else f"no: {_build.WARNING or slow}"
    print_result(report | {"stale_build": _build.STALE}, rows, as_json)
