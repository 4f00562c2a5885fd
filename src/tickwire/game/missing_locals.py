"""Explains an exception that comes from a local attribute which only the server has."""

import inspect
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from tickwire.game.handles import Handle

GAME_CURE = (
    "on_start runs only on the server. Load what predicted code needs in the game's "
    "__post_init__, which runs on clients too, or keep it in a field"
)
_ENTITY_CURE = (
    "A copy of an entity is sent only its fields, and its __init__ is not run. Set a local "
    "attribute in __post_init__, which runs for every copy, or make it a field"
)


def explain(error: Exception) -> None:
    """Add the cure to an exception from game code, if it has this cause."""
    if isinstance(error, AttributeError) and (store := _client_store(error.obj)):
        cure = GAME_CURE if type(error.obj) is store.schema.shapes[0].cls else _ENTITY_CURE
        if cure not in str(error):
            error.args = (f"{error} on this client. {cure}",)
    elif isinstance(error, AttributeError | LookupError | NameError | TypeError):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if name := next(_left_empty(frames), None):
            error.add_note(f"'{name}' is empty on this client. {GAME_CURE}")


def _client_store(thing: Any) -> Any:
    store = thing._tw_place.store if isinstance(thing, Handle) else None
    return None if store is None or store.role.is_authority else store


def _left_empty(frames: list[FrameType]) -> Iterator[str]:
    """The attributes and globals that both the failing code and `on_start` name, and are empty."""
    stores = (_client_store(frame.f_locals.get("self")) for frame in frames)
    if (store := next(filter(None, stores), None)) is None:
        return
    game = store.game
    named = {name for code in start_codes(type(game)) for name in code.co_names}
    filled = named - game._tw_shape.declared.keys()
    for frame in reversed(frames):
        for name in sorted(filled.intersection(frame.f_code.co_names)):
            value = inspect.getattr_static(game, name, frame.f_globals.get(name, True))
            if value is None or (isinstance(value, list | dict | set | tuple) and not value):
                yield name


def start_codes(cls: type, hook: str = "on_start") -> Iterator[CodeType]:
    """The code of one of a game's hooks, and of the game's methods that it calls."""
    names: set[str] = set()
    waiting = [hook]
    while waiting:
        code = getattr(inspect.getattr_static(cls, waiting.pop(), None), "__code__", None)
        if isinstance(code, CodeType):
            waiting += set(code.co_names) - names
            names.update(code.co_names)
            yield code
