"""Keeps a checkout from running compiled modules that were built from other sources.

A compiled module hides the .py beside it. So `setup.py` records a hash of each file that it read or
wrote, and the package imports this module before any compiled one, to compare them. If one file
differs, every module runs interpreted: compiled modules call each other in C, so they cannot be
mixed with interpreted ones. Outside a checkout nothing is compared.

`setup.py` runs this file by itself, so it imports only the standard library.
"""

import hashlib
import importlib
import json
import os
import sys
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE.parent.parent
_ALREADY_TOLD = "TICKWIRE_STALE_BUILD"
"""Set in the environment, so that child processes do not repeat their parent's warning."""


def sources() -> list[Path]:
    """The files that decide what the build makes."""
    declarations = list(_PACKAGE.rglob("*.pxd"))
    return [_ROOT / "setup.py", *declarations, *(each.with_suffix(".py") for each in declarations)]


def binaries(package: Path = _PACKAGE) -> list[Path]:
    """The compiled modules that this Python would import. Other versions may have their own."""
    found = package.rglob("*.pyd" if os.name == "nt" else "*.so")
    return [path for path in found if "".join(path.suffixes) in EXTENSION_SUFFIXES]


def hashes(paths: Iterable[Path]) -> dict[str, str]:
    """The hash of each file that exists, by its path from the top of the checkout."""
    return {
        path.relative_to(_ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file()
    }


def record_file() -> Path:
    """Where the hashes of the build for this version of Python are kept."""
    return _PACKAGE / f"_build{EXTENSION_SUFFIXES[0]}.json"


def is_compiled() -> bool:
    """The build compiles all of the hot loops or none, so one speaks for them all."""
    delta = importlib.import_module("tickwire.codec.delta")
    return str(delta.__file__).endswith(tuple(EXTENSION_SUFFIXES))


def _why_stale() -> str | None:
    is_checkout = _PACKAGE.parent.name == "src" and (_ROOT / "setup.py").is_file()
    if not is_checkout or not (built := binaries()):
        return None
    try:
        recorded, present = json.loads(record_file().read_bytes()), hashes(sources() + built)
    except (OSError, ValueError):
        return "there is no record of what the compiled modules were built from"
    changed = sorted({name for name, _ in recorded.items() ^ present.items()})
    others = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
    return f"{changed[0]}{others} changed after the build" if changed else None


def _find_sources_only(folder: str) -> FileFinder:
    """A hook for `sys.path_hooks`, which hides the compiled modules in the package's folders."""
    if not Path(folder).is_relative_to(Path(__file__).parent):
        raise ImportError("not a folder of Tickwire's")
    return FileFinder(folder, (SourceFileLoader, [".py"]))


STALE = _why_stale() if __name__ == "tickwire._build" else None
"""Why the compiled modules are being ignored, or None if they are not."""
WARNING = STALE and (
    f"Tickwire is running interpreted, because {STALE}. "
    f"To compile it, run `make install` or `pip install -e .` in {_ROOT}"
)

if WARNING:
    sys.path_hooks.insert(0, _find_sources_only)
    sys.path_importer_cache.clear()
    if os.environ.get(_ALREADY_TOLD) != WARNING:
        os.environ[_ALREADY_TOLD] = WARNING
        print(WARNING, file=sys.stderr)
