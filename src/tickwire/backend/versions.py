"""The version of a game as a backend knows it: all that a server's handshake checks."""

from tickwire.game.game import Game, schema_of
from tickwire.game.logs import printable
from tickwire.transport.handshake import PROTOCOL_VERSION

_LONGEST_TITLE = 64


def version_of(game: type[Game]) -> str:
    """A client can join a server exactly when this is the same for both of their games."""
    return f"{PROTOCOL_VERSION}-{schema_of(game).fingerprint.hex()}"


def readable_version(game: type[Game]) -> str:
    """The game's own `game_version`, made safe to list."""
    return printable(str(game.game_version))[:_LONGEST_TITLE]


def describe_version(version: str | None, game_version: str) -> str:
    """Both for an operator, since a schema can change while its `game_version` does not."""
    short = version[:10] if version else "unknown"
    return f"{game_version} ({short})" if game_version else short
