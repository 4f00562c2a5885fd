"""How the engine reads what it keeps on a game, an entity or a player.

Those objects share their attributes with the game's own fields, so the engine's have the prefix
`_tw_`. Other packages use the functions here, and compiled code uses those in `handles`.
"""

from typing import Any, TypeVar

from tickwire.game.counters import PlayerStatus
from tickwire.game.player import Player
from tickwire.game.replicated import Replicated
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.shape import ClassShape
from tickwire.game.violations import ViolationLog

R = TypeVar("R", bound=Replicated)


def shape_of(thing: Replicated) -> ClassShape:
    """The fields, RPCs and settings of its class."""
    return thing._tw_shape


def store_of(thing: Replicated) -> Any:
    """The `Store` that it is in, or was in last. None if it has never been in one."""
    return thing._tw_place.store


def is_writable(thing: Replicated) -> bool:
    """Whether a write to its fields takes effect. On a client, that means that it is predicted."""
    return thing._tw_place.access == Access.WRITE


def twin_of(thing: R) -> R:
    """A second object for the same thing, to go in another store. They share local attributes."""
    twin = thing.__new__(type(thing))
    twin.__dict__ = vars(thing)
    return twin


def teleports_of(entity: Any) -> int:
    """How many times it has teleported."""
    count: int = entity._tw_teleports
    return count


def status_of(player: Player) -> PlayerStatus:
    """What the server measures of them on each tick."""
    return player._tw_status


def violations_of(player: Player) -> ViolationLog:
    """Where their violations are noted until the game is told."""
    return player._tw_violation_log


def hello_of(player: Player) -> bytes | None:
    """Their hello as it was sent, or None if that is not known."""
    return player._tw_hello
