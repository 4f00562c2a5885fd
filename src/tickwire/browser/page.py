"""What the loader has told Python about its page."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Page:
    """The settings of the page that this client runs in."""

    server: str = ""
    """The address that a client joins by default."""
    password: str = ""
    """For that server, if the player has been asked for it."""
    room: str = ""
    identity: str = ""
    """The secret that this browser keeps, if the game has persistent entities."""
    show_error: Callable[[str, str], object] = print
    """Takes a message, and the value of a `Cause` or ""."""


page = Page()
