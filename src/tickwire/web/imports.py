"""What a module would import in a browser, found by reading it. Nothing is run."""

import ast
import importlib.machinery
import importlib.util
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_IN_A_BROWSER = {
    "__name__ == '__main__'": False,
    "TYPE_CHECKING": False,
    "typing.TYPE_CHECKING": False,
    "sys.platform == 'emscripten'": True,
    "sys.platform != 'emscripten'": False,
}
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


@dataclass(frozen=True)
class Module:
    name: str
    source: Path | None
    """None for a folder that has no __init__.py."""
    folders: tuple[str, ...]
    """Of a package."""

    @property
    def root(self) -> Path:
        """The folder in which its outermost package, or it itself, was found."""
        place = Path(self.folders[0]) if self.folders else self.source
        assert place
        return place.parents[self.name.count(".")]

    @property
    def archived(self) -> str:
        return self.name.replace(".", "/") + ("/__init__.py" if self.folders else ".py")


def find(name: str) -> Module | None:
    parent, _, last = name.rpartition(".")
    if parent:
        package = find(parent)
        # By its last name alone, since a folder's full name is looked up among imported modules.
        spec = package and importlib.machinery.PathFinder.find_spec(last, list(package.folders))
    else:
        spec = importlib.util.find_spec(name) if name != "__main__" else None
    if not spec or not (spec.has_location or spec.submodule_search_locations):
        return None
    source = None
    if spec.origin and spec.has_location:  # a compiled module has its source beside it
        source = Path(spec.origin).with_name(Path(spec.origin).name.partition(".")[0] + ".py")
    return Module(name, source, tuple(spec.submodule_search_locations or ()))


def imports_of(module: Module, text: bytes) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is needed: whether the module cannot be imported without it."""
    package = module.name if module.folders else module.name.rpartition(".")[0]
    for node, needed in _statements(ast.parse(text, str(module.source)).body, True):
        if isinstance(node, ast.Import):
            yield from ((alias.name, needed) for alias in node.names)
        elif package or not node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base, needed
            parts = (f"{base}.{alias.name}" for alias in node.names)
            yield from ((part, needed) for part in parts if find(part))


def _statements(
    nodes: Iterable[ast.AST], needed: bool
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, needed
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _statements(node.body, False)
        elif isinstance(node, ast.If) and (test := ast.unparse(node.test)) in _IN_A_BROWSER:
            yield from _statements(node.body if _IN_A_BROWSER[test] else node.orelse, needed)
        elif isinstance(node, ast.Try) and any(map(_forgives_imports, node.handlers)):
            yield from _statements([*node.body, *node.orelse], False)
            yield from _statements([*node.handlers, *node.finalbody], needed)
        elif not isinstance(node, ast.expr):
            yield from _statements(ast.iter_child_nodes(node), needed)


def _forgives_imports(handler: ast.ExceptHandler) -> bool:
    names = (
        {n.id for n in ast.walk(handler.type) if isinstance(n, ast.Name)} if handler.type else set()
    )
    return bool(names & _IMPORT_ERRORS)
