"""What game code can ask of the place where it runs.

While predicted code runs, on the server or on a client, its random numbers and the ids of what it
spawns come from things that both know: the tick, the acting entity, and whose prediction it is.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from tickwire.game.deterministic_random import DeterministicRandom
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.player import Player
from tickwire.game.room_listing import RoomListing
from tickwire.game.schema.dropped_writes import start_counting
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import EVERYONE, NOBODY, PREDICTABLE, predicted_id, slot_of
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.step_timer import NoTimer, Step, StepTimer
from tickwire.game.table import Table
from tickwire.game.tasks import NOT_BETWEEN_PEERS, AnyCoroutine, Tasks, Work
from tickwire.game.thread_owner import ThreadOwner
from tickwire.game.zone import Zone

if TYPE_CHECKING:
    from tickwire.game.store import Store

Brain = Callable[[Any], Input | None]


class RpcCall(NamedTuple):
    """A call of an RPC, as game code made it."""

    target: Any
    rpc: RpcSignature
    arguments: RpcArguments
    to: Sequence[Player] | None
    """The players at whom it is aimed, or None for all."""
    slot: int = NOBODY
    """For an effect, who predicts the code that raised it."""


class Role:
    """The place where game code runs: a server, a peer, a client's view or its prediction.

    Whatever a kind of place does not allow is refused here, and each overrides what it does allow.
    """

    is_authority = False
    has_clients = True
    """False between peers, who all run everything, whatever a type's `predicted_by` says."""
    is_inert = False
    """Whether spawns and despawns are dropped, as they are in the `__post_init__` of a copy."""
    room: RoomListing | None = None
    tasks: Tasks | None = None
    """A server's game has these from when it first runs a coroutine."""
    timer: StepTimer = NoTimer()
    thread_owner = ThreadOwner()

    def __init__(self, seed: bytes, guard: ErrorGuard) -> None:
        self.tick = 0
        self.time_scale = 1.0
        """That of the tick which is being run."""
        self.guard, self.zone = guard, Zone()
        self.muted = False
        """While true, predicted code spawns, despawns and raises nothing."""
        self.caller: Player | None = None
        self.seeds: dict[int, int] = {}
        """The seed of each predicting client's random numbers, by slot."""
        self.on_act: Callable[[Any], None] | None = None
        """Is told of each `act`."""
        self._own_random = DeterministicRandom(seed)
        self._shared_random = DeterministicRandom(0)
        self._actor: Any = None
        self._controlling = self._seeded = False
        self._spawns: Counter[tuple[int, int]] = Counter()

    def begin_tick(self, tick: int) -> None:
        self.tick = tick
        self._spawns.clear()

    def act(self, entity: Any, controlling: bool = False) -> None:
        """This entity's `control` or `step` is about to run, or this game's `predicted_step`.
        None means that none of those is.
        """
        self._actor, self._controlling, self._seeded = entity, controlling, False
        if not self.is_authority:
            start_counting()
        elif self.on_act is not None:
            self.on_act(entity)

    def run_timed(self, hook: Step, function: Callable[..., Any], *args: Any) -> Any:
        """As `guard.run`, with the time counted for this hook."""
        before = self.timer.switch(hook)
        result = self.guard.run(function, *args)
        self.timer.switch(before)
        return result

    def run_hook(self, game: Any, name: str, *args: Any) -> Any:
        return self.run_timed((type(game), name), getattr(game, name), *args)

    def start_task(self, coroutine: AnyCoroutine, work: Work) -> Any:
        coroutine.close()
        why = "only a server can" if self.has_clients else f"between peers {NOT_BETWEEN_PEERS}"
        raise UsageError(f"cannot run {work.name}, which is async: {why}")

    def before_attach(self, rider: Any, carrier: Any) -> None:
        """This entity is about to be given another carrier, or None."""

    @property
    def actor(self) -> Any:
        """The entity or the game that was last given to `act`."""
        return self._actor

    @property
    def controlled(self) -> Any:
        """The entity whose `control` is running, or None."""
        return self._actor if self._controlling else None

    @property
    def slot(self) -> int:
        """Who predicts the code that is running."""
        if (actor := self._actor) is None:
            return NOBODY
        if actor is actor._tw_place.store.game:
            return EVERYONE if EVERYONE in self.seeds else NOBODY
        shape, owner = actor._tw_shape, actor.owner
        if self._controlling and shape.predicted:
            slot = slot_of(owner.id) if owner else NOBODY
        else:
            is_owned = owner is not None and (self.has_clients or shape.controlled)
            slot = shape.simulator(actor.id, owner.id if is_owned else 0)
        return slot if slot in self.seeds else NOBODY

    @property
    def random(self) -> Random:
        is_shared = self._controlling and self.has_clients and self._actor._tw_shape.is_shared
        if (slot := EVERYONE if is_shared else self.slot) == NOBODY:
            return self._own_random
        if not self._seeded:
            self._seeded = True
            place = (self.tick << 63 | self._actor._tw_place.id) << 1 | self._controlling
            self._shared_random.seed(place << 64 | self.seeds[slot])
        return self._shared_random

    @property
    def secret_random(self) -> Random:
        if not self.is_authority:
            raise UsageError("secret_random is for the server; use it under world.is_authority")
        return self._own_random

    def predicted_id(self, table: Table) -> int | None:
        """The id for a spawn, if it is one that a client predicts."""
        slot = self.slot
        if slot == NOBODY:
            return None
        shape = table.shape
        if shape.predicted_by == "nobody" or shape.owner_sent or self._actor._tw_shape.in_past:
            return None
        if self._actor._tw_place.store.game.zones and not self._controlling:
            return None  # Another zone could give the same id to a spawn of its own.
        if self._actor._tw_shape.near and self.has_clients and not self._controlling:
            return None  # An id counts the tick's spawns, of which a client runs only those near.
        self._spawns[slot, table.index] += 1
        return predicted_id(self.tick, slot, table.index, self._spawns[slot, table.index] - 1)

    def ordinary_id(self, count: int) -> int:
        """The id for a spawn that no client predicts."""
        return count

    @property
    def in_predictable_code(self) -> bool:
        """Whether the code that is running is of a kind that a client may predict, even if none
        does now, as for a bot.
        """
        if (actor := self._actor) is None:
            return False
        shape, is_game = actor._tw_shape, actor is actor._tw_place.store.game
        return bool(is_game or shape.controlled or shape.predicted or actor.id >= PREDICTABLE)

    def player(self, id: int) -> Player | None:
        raise NotImplementedError

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> Any:
        self.thread_owner.check(rpc.label)
        if rpc.to == "server":
            return self._call_server(RpcCall(target, rpc, arguments, to))
        if to is None and rpc.to == "owner":
            to = [target.owner] if target.owner else []
        slot = self.slot if rpc.effect else NOBODY
        return self._call_clients(RpcCall(target, rpc, arguments, to, slot))

    def _call_server(self, call: RpcCall) -> Any:
        raise UsageError(
            f"{call.rpc.label} is a server RPC, so only a client can call it. Move what it does "
            "into a plain method to share it"
        )

    def _call_clients(self, call: RpcCall) -> Any:
        raise UsageError(f"{call.rpc.label} goes to clients, so only the server can call or aim it")

    @property
    def _is_in_owner_code(self) -> bool:
        """Whether the running code is that of an entity which its owner moves."""
        return self._actor is not None and self._actor._tw_shape.owner_sent

    def seen_by(self, player: Player) -> "Store | None":
        """The world as this player drew it, or None for the present one."""
        return None

    def spawned(self, entity: Any) -> None:
        """The authority's world has a new entity."""

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        raise UsageError("add_bot() is for the server")

    def kick(self, player: Player, reason: str) -> None:
        raise UsageError("kick() is for the server")

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        raise UsageError("ban() is for the server")


class RepeatedRole(Role):
    """The base of the roles of code that the server runs too. What only it may do is dropped."""

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        return Player(0)

    def start_task(self, coroutine: AnyCoroutine, work: Work) -> None:
        coroutine.close()

    def kick(self, player: Player, reason: str) -> None:
        pass

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        pass
