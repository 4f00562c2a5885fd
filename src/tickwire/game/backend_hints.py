"""Explains an exception that comes from a common mistake in using the backend from game code."""

import traceback

from tickwire.game.handles import Handle

_NOT_AWAITED = "A call to the backend gives its result when it is awaited, in an async def"
_NOT_ONLINE = "A game has a backend if its class also inherits from tickwire.backend.Online"
_NO_BACKEND = "self.backend is None, since this server has not been given a backend"


def add_hint(error: Exception) -> None:
    """Add the cure to an exception from game code, if it has one of these causes."""
    hint = _hint(error)
    if hint and hint not in getattr(error, "__notes__", ()):
        error.add_note(hint)


def _hint(error: Exception) -> str | None:
    if isinstance(error, AttributeError | TypeError) and str(error).startswith("'Call' object"):
        return _NOT_AWAITED
    if not isinstance(error, AttributeError):
        return None
    if error.name == "backend" and isinstance(error.obj, Handle):
        return _NOT_ONLINE
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if str(error).startswith("'NoneType'") and frames and "backend" in frames[-1].f_code.co_names:
        game = frames[-1].f_locals.get("self")
        return _NO_BACKEND if getattr(game, "backend", True) is None else None
    return None
