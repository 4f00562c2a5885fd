"""All the files of a game's site, to be served or written to a folder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from tickwire.game.game import schema_of
from tickwire.net.address import Address
from tickwire.net.atomic import is_vacant, write_files
from tickwire.web import assets
from tickwire.web.bundle import Bundle
from tickwire.web.pyodide import Runtime
from tickwire.web.typings import declarations

_STATIC = Path(__file__).with_name("static")
_INDEX, _OURS = "index.html", "tickwire/"


def site(
    bundle: Bundle,
    *,
    page: str | os.PathLike[str] | None = None,
    pyodide: str | os.PathLike[str] | None = None,
    connect: str | None = None,
) -> dict[str, bytes]:
    """A site's files, by path.

    `page` is an HTML file, or a folder with an index.html. `pyodide` is a folder to use in place of
    the CDN. `connect` is the server's address, if the page comes from somewhere else.
    """
    server = Address.parse(connect) if connect else None
    if server and not server.is_web:
        raise ValueError(f"a page can connect only by wss:// or ws://, and not to {connect!r}")
    needed = bundle.provided
    runtime = Runtime.from_folder(pyodide, needed) if pyodide else Runtime.from_cdn(needed)
    zipped, game = bundle.zipped(), bundle.game
    manifest = {
        "name": game.__name__,
        "target": f"{game.__module__}:{game.__name__}",
        "main": bundle.main,
        "server": server and str(server),
        "keepsIdentity": schema_of(game).has_persistent,
        "bundleSize": len(zipped),
        "pyodide": {"url": runtime.url, "wheels": runtime.wheels, "sizes": runtime.sizes},
    }
    ours = {path.name: path.read_bytes() for path in _STATIC.glob("*.[jt]s")} | runtime.files
    ours |= {"bundle.zip": zipped, "game.d.ts": declarations(schema_of(game)).encode()}
    files = _page(Path(page or _STATIC / _INDEX).expanduser(), bundle)
    files |= {_OURS + name: data for name, data in ours.items()}
    script = f"export const manifest = {json.dumps(manifest, indent=2)};\n"
    files[assets.EXPORT_MARK] = script.encode()
    return files


def _page(path: Path, bundle: Bundle) -> dict[str, bytes]:
    if not path.is_dir():
        if path.exists() and path.suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"a page is an HTML file or a folder, not {path}. For Python, see --main"
            )
        return {_INDEX: assets.read_file(path, Path(path.name))}
    files = assets.read_folder(path, bundle.folder)
    if _INDEX not in files:
        raise ValueError(f"{path} has no {_INDEX}")
    return {name: data for name, data in files.items() if not name.startswith(_OURS)}


def export(files: Mapping[str, bytes], folder: str | os.PathLike[str]) -> None:
    """Write a site. Nothing is removed, and only an earlier export is written over."""
    folder = Path(folder).expanduser()
    by_path = {folder / name: data for name, data in files.items()}
    if not (folder / assets.EXPORT_MARK).exists():
        for path, data in by_path.items():
            if not is_vacant(path) and path.read_bytes() != data:
                raise ValueError(f"{path} is in the way. Export to a new folder")
    write_files(by_path)
