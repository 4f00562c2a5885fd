"""What a module would import in a browser, found by reading it. Nothing is run."""

import ast
import importlib.machinery
import importlib.util
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_IN_A_BROWSER = {
    "__name__": "",  # anything but "__main__"
    "TYPE_CHECKING": False,
    "typing.TYPE_CHECKING": False,
    "sys.platform": "emscripten",
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, group: item in group,
    ast.NotIn: lambda item, group: item not in group,
}
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception"}


@dataclass(frozen=True)
class Module:
    """A Python module that has been found on disk, and not imported."""

    name: str
    source: Path | None
    """None for a folder that has no __init__.py."""
    folders: tuple[str, ...]
    """The folders of its submodules, if it is a package."""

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
        elif isinstance(node, ast.If) and (holds := _value(node.test)) is not None:
            yield from _statements(node.body if holds else node.orelse, needed)
        elif isinstance(node, ast.Try) and any(map(_forgives_imports, node.handlers)):
            yield from _statements([*node.body, *node.orelse], False)
            yield from _statements([*node.handlers, *node.finalbody], needed)
        elif not isinstance(node, ast.expr):
            yield from _statements(ast.iter_child_nodes(node), needed)


def _value(node: ast.expr) -> Any:
    """The value of this expression in a browser, or None if that cannot be told."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return None if None in (values := tuple(map(_value, items))) else values
        case ast.UnaryOp(ast.Not(), operand) if (value := _value(operand)) is not None:
            return not value
        case ast.BoolOp(kind, parts):
            decisive = isinstance(kind, ast.Or)
            found = {value if value is None else bool(value) for value in map(_value, parts)}
            return decisive if decisive in found else None if None in found else not decisive
        case ast.Compare(left, [kind], [right]) if type(kind) in _COMPARISONS:
            pair = _value(left), _value(right)
            return None if None in pair else _COMPARISONS[type(kind)](*pair)
        case ast.Call(ast.Attribute(text, "startswith"), [start]):
            pair = _value(text), _value(start)
            return None if None in pair else pair[0].startswith(pair[1])
    return _IN_A_BROWSER.get(ast.unparse(node))


def _forgives_imports(handler: ast.ExceptHandler) -> bool:
    caught = ast.walk(handler.type or ast.Name("Exception"))
    return any(isinstance(node, ast.Name) and node.id in _IMPORT_ERRORS for node in caught)
