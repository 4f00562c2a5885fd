"""Puts a game on the web: the page, the client and the game's own modules, as static files."""

from tickwire.web.bundle import Bundle
from tickwire.web.site import export, site

__all__ = ["Bundle", "export", "site"]
