"""Seats with no connection: bots, and seats that are kept for a player or for a hook."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.game.role import Brain
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.game.store import Store
from tickwire.game.tasks import Work
from tickwire.transport.closing import Cause, Disconnected


def brain_named(game: Any, name: str) -> Brain | None:
    """The game's method of that name, unless it is a hook or cannot be called with a player.

    The name may come from a file or from another machine.
    """
    method: Any = getattr(type(game), name, None)
    if not inspect.isfunction(method) or hasattr(Game, name):
        return None
    try:
        inspect.signature(method).bind("the game", "the player")
    except TypeError:
        return None
    brain: Brain = getattr(game, name)
    return brain


def name_of_brain(game: Any, play: Brain | None) -> str:
    """The name by which another machine can find it. Empty unless it is a method of the game."""
    name = getattr(play, "__name__", "")
    return name if play and brain_named(game, name) == play else ""


def check_new_bot(game: Any, play: Brain | None, seats_taken: int, *, may_move: bool) -> None:
    """`may_move` says whether another machine may have to find the bot's brain by its name."""
    if seats_taken >= game.max_players:
        raise UsageError(f"no room for a bot: max_players is {game.max_players}")
    if play and may_move and not name_of_brain(game, play):
        raise UsageError(
            "a bot must be played by a method of the game, so that another machine can find it: "
            "always with zones, and after on_start with host_migration or between peers. "
            "The method takes the player, and is not a hook"
        )


class Bot:
    """The seat of a player whose controls come from a function, its brain."""

    def __init__(self, player: Player, play: Brain | None, store: Store) -> None:
        self.player = player
        self.dismissal: Disconnected | None = None
        self.play = play
        self._store = store
        self.held = store.schema.controls.neutral
        self.carry = store.schema.delta_carry()

    def dismiss(self, why: Disconnected) -> None:
        self.dismissal = self.dismissal or why

    def controls(self) -> Input:
        shape = self._store.schema.controls
        state = self._store.role.run_timed("bots", self._think) or self.held
        self.held = shape.held(state)
        return shape.from_wire(self.carry.take(state), self._store)

    def holding(self) -> list[int]:
        return self._store.schema.controls.holding(self.held)

    def hold(self, values: Sequence[int]) -> None:
        """Start with what the player's last seat was `holding`."""
        self.held = self._store.schema.controls.from_holding(values)

    def _think(self) -> Any:
        given = self.play(self.player) if self.play else None
        if given is None:
            return None
        shape = self._store.schema.controls
        if shape.deltas:
            self.carry.add(shape.amounts(given))
        return shape.to_wire(given)


class ReservedSeat(Bot):
    """Keeps the seat of a player who has yet to connect to their new host or zone."""

    def __init__(self, player: Player, store: Store) -> None:
        super().__init__(player, None, store)
        self.ticks_waited = 0
        """A handoff carries this count to the seat in the next zone."""

    def wait(self) -> None:
        """Call on each tick. The player drops, and then leaves, as a silent one would."""
        self.ticks_waited += 1
        game, role, player = self._store.game, self._store.role, self.player
        waited = self.ticks_waited * self._store.schema.dt - game.connection_timeout
        if waited >= game.grace_period:
            self.dismiss(Disconnected(Cause.TIMEOUT, "timed out: they never reached the new host"))
        elif waited >= 0 and player.connected:
            player.connected = False
            role.run_hook(game, "on_drop", player)


class HeldSeat(Bot):
    """Keeps a player and their entities while an async `on_join` or `on_leave` runs for them.

    It gives no controls, so no `control` of theirs runs.
    """

    def __init__(self, player: Player, play: Brain | None, store: Store, hook: str) -> None:
        super().__init__(player, play, store)
        self.is_joining = hook == "on_join"
        joiner = player if self.is_joining and player.key else None
        self.work = Work(f"{type(store.game).__name__}.{hook}", joiner=joiner)
        self.calls: list[Callable[[], None]] = []
        """Each makes a call that the player is to get once they have joined."""
        self._ticks_waited = 0

    def wait(self) -> None:
        """Call on each tick. A hook that takes too long is cut off."""
        game, role = self._store.game, self._store.role
        limit = game.async_join_timeout if self.is_joining else game.async_stop_timeout
        self._ticks_waited += 1
        if role.tasks and self._ticks_waited * self._store.schema.dt >= limit:
            words = "%s was cut off for player %d: it had not ended after %g s"
            log.warning(words, self.work.name, self.player.id, limit)
            role.tasks.cut_off(self.work, "the server took too long to let this player in")
