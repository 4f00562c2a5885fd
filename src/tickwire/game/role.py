"""What game code can ask of the place where it runs.

While predicted code runs, on the server or on a client, its random numbers and the ids of what it
spawns come from things that both know: the tick, the acting entity, and whose prediction it is.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from tickwire.game.deterministic_random import DeterministicRandom
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.player import Player
from tickwire.game.schema.dropped_writes import start_counting
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import NOBODY, PREDICTABLE, foreseen_id, slot_of
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.table import Table
from tickwire.game.zone import Zone

if TYPE_CHECKING:
    from tickwire.game.store import Store

Brain = Callable[[Player], Input | None]


class Role:
    is_authority = False

    def __init__(self, seed: bytes, guard: ErrorGuard) -> None:
        self.tick = 0
        self.guard, self.zone = guard, Zone()
        self.muted = False
        """While true, predicted code spawns, despawns and raises nothing."""
        self.caller: Player | None = None
        self.seeds: dict[int, int] = {}
        """By slot, for those who predict."""
        self._own_random = DeterministicRandom(seed)
        self._shared_random = DeterministicRandom(0)
        self._actor: Any = None
        self._controlling = self._seeded = False
        self._spawns: Counter[tuple[int, int]] = Counter()

    def begin_tick(self, tick: int) -> None:
        self.tick = tick
        self._spawns.clear()

    def act(self, entity: Any, controlling: bool = False) -> None:
        """This entity's `control` or `step` is about to run. None when it is nobody's."""
        self._actor, self._controlling, self._seeded = entity, controlling, False
        if not self.is_authority:
            start_counting()

    @property
    def slot(self) -> int:
        """Who predicts the code that is running."""
        if (actor := self._actor) is None:
            return NOBODY
        shape, owner = actor._tw_shape, actor.owner
        if self._controlling and shape.predicted:
            slot = slot_of(owner.id) if owner else NOBODY
        else:
            slot = shape.simulator(actor.id, owner.id if owner else 0)
        return slot if slot in self.seeds else NOBODY

    @property
    def random(self) -> Random:
        if (slot := self.slot) == NOBODY:
            return self._own_random
        if not self._seeded:
            self._seeded = True
            place = (self.tick << 63 | self._actor.id) << 1 | self._controlling
            self._shared_random.seed(place << 64 | self.seeds[slot])
        return self._shared_random

    @property
    def secret_random(self) -> Random:
        if not self.is_authority:
            raise UsageError("secret_random is for the server; use it under world.is_authority")
        return self._own_random

    def foreseen_id(self, table: Table) -> int | None:
        """For a spawn, if it is one that a client predicts."""
        slot = self.slot
        if slot == NOBODY:
            return None
        shape = table.shape
        if shape.predicted_by == "nobody" or shape.owner_sent or self._actor._tw_shape.in_past:
            return None
        if self._actor.game.zones and not self._controlling:
            return None  # the same slot may be spawning in another zone, which counts for itself
        self._spawns[slot, table.index] += 1
        return foreseen_id(self.tick, slot, table.index, self._spawns[slot, table.index] - 1)

    def ordinary_id(self, count: int) -> int:
        """For any other spawn."""
        return count

    @property
    def in_predictable_code(self) -> bool:
        """Whether the code that is running is of a kind that a client may predict, even if none
        does now, as for a bot.
        """
        if (actor := self._actor) is None:
            return False
        return bool(
            actor._tw_shape.controlled or actor._tw_shape.predicted or actor.id >= PREDICTABLE
        )

    def player(self, id: int) -> Player | None:
        raise NotImplementedError

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> Any:
        raise NotImplementedError

    def seen_by(self, player: Player) -> "Store | None":
        """The world as this player drew it, or None for the present one."""
        return None

    def spawned(self, entity: Any) -> None:
        """The authority's world has a new entity."""

    def add_bot(self, play: Brain | None) -> Player:
        raise UsageError("add_bot() is for the server")

    def kick(self, player: Player, reason: str) -> None:
        raise UsageError("kick() is for the server")

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        raise UsageError("ban() is for the server")
