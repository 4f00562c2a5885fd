"""The Python that a browser downloads: Tickwire's client, and the least of the game that runs."""

import io
import os
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

from tickwire.game.game import Game, schema_of
from tickwire.web import assets
from tickwire.web.imports import Module, find, imports_of

_PROVIDED = {"numpy", "pymunk", "js", "pyodide", *sys.stdlib_module_names}
_ENTRY = "tickwire.browser.bridge"


class Bundle:
    """The Python files that a browser needs in order to run a game.

    They are the game's module, `main` and what is `include`d, with what those import from their own
    packages as they load. For a module that is in no package, its folder counts as one.

    Raises `ValueError` if something else is needed, or if something looks private.
    """

    def __init__(
        self, game: type[Game], *, main: str | None = None, include: Iterable[str] = ()
    ) -> None:
        schema_of(game)
        module = find(game.__module__)
        if module is None or game.__qualname__ != game.__name__:
            raise ValueError(
                f"a browser could not import {game.__name__}. Define it at the top level of a "
                "module, other than the script that is run"
            )
        self.game, self.folder = game, module.root
        self.files: dict[str, bytes] = {}
        """The contents of each file, by its path in the archive."""
        self.modules: set[str] = set()
        self.provided: set[str] = set()
        """The packages that those import, and that the page gets from elsewhere."""
        self._optional: set[str] = set()
        self._named = [module]
        self.main = self._name(main) if main else None
        for each in include:
            self._include(each)
        for name in (_ENTRY, *(each.name for each in self._named)):
            self._add(name, ())
        if game.zones:
            self._add("tickwire.client.zone_router", ())

    @property
    def published(self) -> list[str]:
        """The paths that are the user's, and not Tickwire's."""
        return sorted(path for path in self.files if not path.startswith("tickwire/"))

    @property
    def left_out(self) -> list[str]:
        """The game's own modules that only a function imports, or that it can do without."""
        others = (name for name in self._optional - self.modules if not _is_ours(name))
        return sorted(name for name in others if self._is_own(find(name)))

    def zipped(self) -> bytes:
        """The same files always give the same bytes, so that browsers can keep them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, data in sorted(self.files.items()):
                archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED, 9)
        return buffer.getvalue()

    def _include(self, text: str) -> None:
        path = Path(text.strip().replace("\\", "/")).expanduser()
        if path.suffix == ".py" or not path.exists():
            self._name(text)
        elif path.is_dir():
            if (path / "__init__.py").exists():
                self._name(text)
            found = assets.read_folder(path, self.folder)
            self.files |= {(self._place(path) / n).as_posix(): data for n, data in found.items()}
        else:
            self.files[self._place(path).as_posix()] = assets.read_file(path, self._place(path))

    def _place(self, path: Path) -> Path:
        whole = Path(os.path.normpath(path.absolute()))
        if not whole.is_relative_to(self.folder):
            raise ValueError(f"{path} is not inside the game's folder, {self.folder}")
        return whole.relative_to(self.folder)

    def _name(self, text: str) -> str:
        """Add a module, given by its name or its path, to those asked for. Returns its name."""
        name, path = text.strip(), Path(text.strip().replace("\\", "/")).expanduser()
        if path.exists():
            name = ".".join(self._place(path).with_suffix("").parts).removesuffix(".__init__")
        if not all(map(str.isidentifier, name.split("."))) or (module := find(name)) is None:
            raise ValueError(f"there is no module {text}, and no such path from the current folder")
        self._named.append(module)
        return name

    def _is_own(self, module: Module | None) -> bool:
        if module is None:
            return False
        for named in self._named:
            is_alone = not named.folders and "." not in named.name
            if _top(named.name) == _top(module.name) or (is_alone and module.root == self.folder):
                return True
        return _is_ours(module.name)

    def _add(self, name: str, importers: tuple[str, ...]) -> None:
        if name in self.modules:
            return
        module = find(name)
        if module is None or not self._is_own(module):
            if _top(name) in _PROVIDED:
                self.provided.add(_top(name))
                return
            raise ValueError(_explain(name, importers))
        self.modules.add(name)
        if "." in name:
            self._add(name.rpartition(".")[0], importers)
        if module.source and not module.source.exists():
            raise ValueError(f"{name} is compiled, so it cannot run in a browser")
        text = self.files[module.archived] = module.source.read_bytes() if module.source else b""
        if assets.holds_a_key(text):
            raise ValueError(f"{module.source} holds a private key, so it is not published")
        for imported, needed in imports_of(module, text):
            if needed:
                self._add(imported, (*importers, name))
            else:
                self._optional.add(imported)


def _top(name: str) -> str:
    return name.partition(".")[0]


def _is_ours(name: str) -> bool:
    return _top(name) == "tickwire"


def _explain(name: str, importers: tuple[str, ...]) -> str:
    chain = [*importers, name]
    users = [at for at, each in enumerate(importers) if not _is_ours(each)]
    at = users[-1] if users else len(importers) - 1
    hint = "" if _is_ours(chain[at + 1]) else f" If it is plain Python, add --include {_top(name)}."
    return (
        f"{chain[at]} imports {chain[at + 1]}, which a browser will not have. If only the server "
        f"or a window needs it, import it inside the function that does.{hint}"
    )
