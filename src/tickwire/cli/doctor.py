"""`tickwire doctor`."""

import importlib.machinery
import importlib.metadata
import json
import platform

import typer

from tickwire.cli.common import JsonFlag, print_table
from tickwire.codec import delta
from tickwire.transport.handshake import PROTOCOL_VERSION


def is_compiled() -> bool:
    """The build compiles all of the hot loops or none, so one speaks for them all."""
    return delta.__file__.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def doctor(as_json: JsonFlag = False) -> None:
    """Report versions, and whether the compiled code is in use."""
    report = {
        "tickwire": _version("tickwire"),
        "protocol": PROTOCOL_VERSION,
        "compiled": is_compiled(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        **{
            package: _version(package)
            for package in ("numpy", "cryptography", "pygame-ce", "websockets")
        },
    }
    if as_json:
        typer.echo(json.dumps(report, indent=2))
        return
    slow = "no: it works, more slowly. Install a C compiler, then install Tickwire again"
    report["compiled"] = "yes" if is_compiled() else slow
    print_table({name: value or "not installed" for name, value in report.items()})
