"""What a world and a player are when saved, and how they are captured and restored.

A new host, peers, replays of peers, saved games, handoffs and checkpoints all use these. Only the
encodings differ. `world_frames` holds entities as bytes, for the wire and for replays, and
`entity_json` holds them by name, for files and databases. To save something new, add it to both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from tickwire.codec.buffers import Reader, naturals
from tickwire.game.player import Player
from tickwire.game.player_attributes import restore_attributes, save_attributes
from tickwire.game.schema.schema import Schema
from tickwire.game.store import AuthorityStore, Store

E = TypeVar("E")


@dataclass(slots=True)
class SavedPlayer:
    """What is kept of a player when the game moves to another machine or goes back in time."""

    id: int
    key: bytes = b""
    """Empty for a bot."""
    address: str = ""
    brain: str = ""
    """For a bot, the name of the game's method that plays it, if one does."""
    connected: bool = False
    viewpoint: list[Any] | None = None
    """Entity ids and points."""
    attributes: bytes = b""
    """Their hello, and the attributes that the game has set on them. Empty if they are unknown."""
    holding: Sequence[int] = ()
    """The values of their controls that have `hold=True`."""
    is_joining: bool = field(default=False, kw_only=True)
    """Whether their async `on_join` had yet to end, so that they are not owed an `on_leave`."""

    @staticmethod
    def capture(player: Player, brain: str, schema: Schema) -> "SavedPlayer":
        points = player._tw_status.viewpoints
        viewpoint = points and [each if isinstance(each, tuple) else each.id for each in points]
        key, address = player.key or b"", player.address or ""
        attributes = save_attributes(player, schema)
        return SavedPlayer(player.id, key, address, brain, player.connected, viewpoint, attributes)

    def restore(self, player: Player) -> None:
        """Restore the part that names no entity. This comes before the entities are loaded."""
        player.key, player.address = self.key or None, self.address or None
        player.connected = self.connected

    def restore_references(self, player: Player, store: Store) -> None:
        """Restore the rest, once the entities are there."""
        if store.schema.hello.kind and player._tw_hello is None:
            vars(player)["hello"] = store.schema.hello.blank()  # in case the saved one is of no use
        if self.attributes:
            restore_attributes(player, self.attributes, store)
        if self.viewpoint is None:
            player.viewpoint = None
            return
        points = [store.entity(each) if isinstance(each, int) else each for each in self.viewpoint]
        found = [each for each in points if each is not None]
        player.viewpoint = found[0] if len(found) == len(points) == 1 else found


class SavedWorld(NamedTuple, Generic[E]):
    """A whole world between two ticks."""

    tick: int
    next_id: int
    last_player: int
    """These two say which entity ids and player ids have been used."""
    entities: E
    """The fields of the entities and of the game, in some `EntityEncoding`."""
    players: Sequence[SavedPlayer]
    extra: bytes | None
    """What `Game.on_save` gave, after the entities that are put away if the game has persistent
    ones. With None, as for a new zone, `on_restore` is not run.
    """


class EntityEncoding(Protocol[E]):
    """One way to hold the fields of a store's entities and of its game."""

    def save(self) -> E: ...
    def load(self, saved: E) -> list[Any]:
        """Returns the objects that have come, whose `__post_init__` may have yet to run."""


def capture_world(
    store: AuthorityStore, encoding: EntityEncoding[E], players: Iterable[SavedPlayer]
) -> SavedWorld[E]:
    extra = store.role.guard.run(run_on_save, store.game) or b""
    if store.schema.has_persistent:
        put_away = store.put_away.encode()
        extra = naturals(len(put_away)) + put_away + extra
    ids = store.next_id, store.last_player
    return SavedWorld(store.role.tick, *ids, encoding.save(), list(players), extra)


def restore_world(
    store: AuthorityStore,
    encoding: EntityEncoding[E],
    world: SavedWorld[E],
    *,
    is_rollback: bool = False,
) -> None:
    """The caller has seated the world's players, and used `SavedPlayer.restore` on each.

    A rollback is to a world that this store saved itself, so its players are as they were.
    """

    def load() -> list[Any]:
        # The ids come first, so that a spawn in `__post_init__` cannot take a loaded entity's.
        store.next_id, store.last_player = world.next_id, world.last_player
        return encoding.load(world.entities)

    guard, store.role.tick = store.role.guard, world.tick
    created = load()
    if store.run_post_init(created):
        load()  # This undoes what it did to other entities.
    if not is_rollback:
        seated = [(saved, p) for saved in world.players if (p := store.player(saved.id))]
        store.players = [player for saved, player in seated if not saved.is_joining]
        for saved, player in seated:
            store.ensure_record(player)
            guard.run(saved.restore_references, player, store)
    if world.extra is not None:
        restore_extra(store, world.extra)


def restore_extra(store: AuthorityStore, extra: bytes) -> None:
    """Restore what is not in the fields. Raises `Malformed`."""
    if store.schema.has_persistent:
        reader = Reader(extra)
        store.put_away.restore(bytes(reader.sized()))
        extra = bytes(reader.raw(reader.left()))
    store.role.guard.run(store.game.on_restore, extra)


def run_on_save(game: Any) -> bytes:
    if not isinstance(data := game.on_save(), bytes):
        raise TypeError(f"on_save must return bytes, not {type(data).__name__}")
    return data
