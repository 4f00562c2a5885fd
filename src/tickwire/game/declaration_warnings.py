"""Declarations that are allowed, but are seldom what was meant. Nothing here runs game code."""

import difflib
import dis
import inspect
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from types import CodeType
from typing import Any

from tickwire.game.missing_locals import GAME_CURE, start_codes
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION_HOLDERS, is_engine_class
from tickwire.game.schema.interest import Interest
from tickwire.game.schema.shape import ClassShape

_OTHER_WORDS = {
    "step": ("on_tick", "on_update", "on_step", "update"),
    "predicted_step": ("physics_step", "step_physics", "fixed_update", "predict"),
    "on_join": ("on_connect", "on_player_join", "on_player_joined"),
    "on_leave": ("on_disconnect", "on_player_leave", "on_player_left"),
}
_ALIKE = 0.85
_FILLING = ("add", "append", "extend", "update")
_LOCAL = "If it is meant to stay local, start its name with _"


def _members(shape: ClassShape) -> dict[str, Any]:
    """The attributes that the user wrote, in the class or in its bases."""
    bases = (base for base in shape.cls.__mro__[-2::-1] if not is_engine_class(base))
    return {name: value for base in bases for name, value in vars(base).items()}


def _functions(members: Iterable[Any]) -> list[Any]:
    return list(filter(inspect.isfunction, (getattr(each, "function", each) for each in members)))


def _nested(functions: Iterable[Any]) -> Iterator[CodeType]:
    codes = [each.__code__ for each in functions]
    while codes:
        yield (code := codes.pop())
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]


def _codes(shapes: Iterable[ClassShape]) -> Iterator[CodeType]:
    return _nested(_functions(each for shape in shapes for each in _members(shape).values()))


def names_used(shapes: Iterable[ClassShape]) -> set[str]:
    return {name for code in _codes(shapes) for name in code.co_names}


def caller_of(hook: str, shapes: list[ClassShape]) -> str | None:
    """The function that uses this name, if the game calls a method of that name itself.

    It follows the functions and classes that the game's code names in its own modules. The game's
    method may use its own name, to call its base's or an entity's.
    """
    bases = [base for shape in shapes for base in shape.cls.__mro__ if not is_engine_class(base)]
    modules, hooks = {base.__module__ for base in bases}, shapes[0].cls.__mro__
    waiting: list[Any] = list(bases)
    seen: set[int] = set()
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, type):
            waiting += [v for name, v in vars(each).items() if name != hook or each not in hooks]
        elif isinstance(each, staticmethod | classmethod | property):
            waiting.append(each.fget if isinstance(each, property) else each.__func__)
        for function in _functions([each]):
            function = inspect.unwrap(function)
            names = {name for code in _nested(_functions([function])) for name in code.co_names}
            if hook in names:
                return str(function.__qualname__)
            named = (getattr(function, "__globals__", {}).get(name) for name in sorted(names))
            found = (it for it in named if inspect.isfunction(it) or isinstance(it, type))
            waiting += [it for it in found if it.__module__ in modules]
    return None


def _own(shape: ClassShape) -> dict[str, Any]:
    """The user's attributes that are neither fields, RPCs, constants nor private."""
    taken = {*shape.named, *(rpc.name for rpc in shape.rpcs)}
    names = (name for name in _members(shape) if name.islower() and name[0] != "_")
    return {name: inspect.getattr_static(shape.cls, name) for name in names if name not in taken}


def misspelt(
    shape: ClassShape, used: Collection[str], hooks: Collection[str], settings: Collection[str]
) -> Iterator[str]:
    """Warnings for names that resemble a missing hook or setting, and that no code has `used`."""
    own = _own(shape)
    for name, value in own.items():
        if name in hooks or name in settings or name in used:
            continue
        if isinstance(value, Interest) and getattr(shape.cls, "interest", None) is None:
            raise DeclarationError(f"{shape.name}.{name} hides nothing: call it 'interest'")
        lacking = [n for n in (hooks if inspect.isfunction(value) else settings) if n not in own]
        meant = difflib.get_close_matches(name, lacking, 1, _ALIKE)
        meant += [hook for hook in lacking if name in _OTHER_WORDS.get(hook, ())]
        is_for_drawing = name == "update" and "control" in hooks
        if meant and not is_for_drawing:
            yield f"Tickwire does not use {shape.name}.{name}. Did you mean {meant[0]}?"


def unsent(shapes: list[ClassShape]) -> Iterator[str]:
    """Warnings for attributes that the game's code assigns as if they were fields."""
    instructions = (each for code in _codes(shapes) for each in dis.get_instructions(code))
    assigned = {each.argval for each in instructions if each.opname == "STORE_ATTR"}
    fields = {name for shape in shapes for name in shape.declared}
    for shape in shapes:
        for name, value in _own(shape).items():
            if name in assigned and isinstance(value, int | float | str):
                mended = f"{name}: {type(value).__name__} = {value!r:.20}"
                yield f"{shape.name}.{name} reaches no client, unless it is '{mended}'. {_LOCAL}"
    known = fields | {name for shape in shapes for name in dir(shape.cls)}
    for name in sorted(name for name in assigned - known if name[0] != "_"):
        for field in sorted(fields):
            is_shuffled = len(name) > 3 and sorted(name) == sorted(field)
            if is_shuffled or difflib.get_close_matches(name, [field], 1, _ALIKE):
                yield f"'{name}' is assigned, but is not a field. Did you mean {field}? {_LOCAL}"
                break


def unmoving(shapes: list[ClassShape]) -> Iterator[str]:
    """Warnings for fields that are named as positions, but cannot be interpolated."""
    for shape in shapes:
        for name in (
            () if shape.position else sorted(shape.declared.keys() & {"x", *POSITION_HOLDERS})
        ):
            if isinstance(shape.declared[name].kind, CompositeKind):
                holders = "a vector, a tuple[float, float] or a pygame.Rect"
                wanted = "a float" if name == "x" else holders
                yield (
                    f"{shape.name}.{name} is not a position, so it jumps from one snapshot to the "
                    f"next, and tw.Radius and hitboxes cannot use it. Make it {wanted}"
                )


def undrawn(shapes: list[ClassShape]) -> Iterator[str]:
    """Warnings for sprites whose copies would have no image, or would never move."""
    for shape in [each for each in shapes if getattr(each.cls, "_tw_is_sprite", False)]:
        stores = [(code, each) for code in _codes([shape]) for _, each in _pairs([code])]
        setters = {(each.argval, code.co_name) for code, each in stores if "STORE" in each.opname}
        places = {name: {code for at, code in setters if at == name} for name in ("image", "rect")}
        if places["rect"] and not shape.position and "rect" not in shape.declared:
            yield f"{shape.name}.rect reaches no client, unless it is declared: 'rect: pygame.Rect'"
        has_class_image = not isinstance(getattr(shape.cls, "image", None), property | None)
        if places["image"] == {"__init__"} and not has_class_image:
            yield (
                f"{shape.name}.image is set in __init__, which does not run for a client's copy. "
                "Set it in __post_init__"
            )


def unloaded(shapes: list[ClassShape]) -> Iterator[str]:
    """Warnings for the game's local attributes that `on_start` fills and predicted code reads."""
    game, predicted = shapes[0], [shape for shape in shapes[1:] if shape.predicted]
    filled = {
        after.argval if after.opname == "STORE_ATTR" else before.argval
        for before, after in _pairs(start_codes(game.cls))
        if after.opname == "STORE_ATTR" or after.argval in _FILLING
    }
    for shape in predicted:
        read = {b.argval for a, b in _pairs(_codes([shape])) if a.argval == "game"}
        for name in sorted(read & filled - game.declared.keys() - {"world"}):
            yield f"{shape.name} is predicted, and reads {game.name}.{name}, but {GAME_CURE}"
    if caller_of("predicted_step", shapes) is None:
        pairs = _pairs(start_codes(game.cls, "predicted_step"))
        read = {b.argval for a, b in pairs if a.argval == "self" and b.opname != "STORE_ATTR"}
        for name in sorted(read & filled - game.declared.keys() - {"world"}):
            yield f"{game.name}.predicted_step reads {game.name}.{name}, but {GAME_CURE}"


def _pairs(codes: Iterable[CodeType]) -> Iterator[tuple[dis.Instruction, dis.Instruction]]:
    """Each instruction that names an attribute, with the one before it."""
    pairs = (pair for code in codes for pair in pairwise(dis.get_instructions(code)))
    return (pair for pair in pairs if pair[1].opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"))
