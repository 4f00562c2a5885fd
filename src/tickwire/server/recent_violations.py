"""A room's latest violations, and the names of the players who made them, for the dashboard."""

from collections import deque

from tickwire.game.player import Player
from tickwire.game.store import Store
from tickwire.game.violations import Violation
from tickwire.server.player_names import player_names

_KEPT = 50


class RecentViolations:
    """The names are copied here, since the entities that hold them go when their player does."""

    def __init__(self, store: Store) -> None:
        self.entries: deque[tuple[int, int, Violation]] = deque(maxlen=_KEPT)
        """Each has its tick and its player's id. The oldest is first."""
        self.names: dict[int, str] = {}
        """By id, the last known name of each player in `entries`. It may be empty."""
        self._store = store

    def add(self, player: Player, violation: Violation) -> None:
        self.entries.append((self._store.role.tick, player.id, violation))
        if player.id not in self.names:
            self.names = {id: self.names.get(id, "") for _, id, _ in self.entries}
        if not self.names[player.id]:
            self.update_name(player)

    def update_name(self, player: Player) -> None:
        """Call this before a player leaves, as they may have been renamed since their violation."""
        if player.id in self.names:
            self.names |= player_names(self._store, player)
