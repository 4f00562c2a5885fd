"""The tables of one world, and the entities in them by id. `World` is the user's side of this."""

import builtins
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.game.blob_column import CollectionReferences
from tickwire.game.box_tree import Sweep
from tickwire.game.broad_phase import broad_phase_of
from tickwire.game.controlled_entities import ControlledEntities
from tickwire.game.entity_json import Leftovers
from tickwire.game.events import Refused
from tickwire.game.field_filter import OtherGroupWarning, Wanted, entities_with, tables_with
from tickwire.game.handles import id_of, row_of
from tickwire.game.hidden_parts import HiddenParts
from tickwire.game.persistence import PutAwayEntities
from tickwire.game.player import Player
from tickwire.game.post_init import set_up_copies
from tickwire.game.riders import StoredPose, carrier_id, riders_of, set_carrier, stored_pose
from tickwire.game.role import Role
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.schema import Schema
from tickwire.game.table import Table, in_id_order, owned_in_id_order, settle_tables
from tickwire.game.tasks import CutOff, PendingHook, current_work
from tickwire.game.world import World

GAME_ID = 0


class Store:
    """Holds the entities of one world, in a table for each type."""

    has_own_objects = True
    """False if its entities share their local attributes with those of another store."""

    other_group_warning: OtherGroupWarning | None = None
    """Only a store that has every group's entities has one."""

    _references: CollectionReferences | None = None
    """Only a store that decides what is true takes what has gone out of its collections."""

    def __init__(self, schema: Schema, role: Role, game: Any, access: Access) -> None:
        self.schema = schema
        self.role = role
        self.access = access
        self.rider_tables: list[Table] = []
        """The tables that have ever had an entity that is attached to another."""
        self.gone_carriers: dict[int, StoredPose] = {}
        """By id, the last world pose of each entity that has left while others still ride on it."""
        self.tables = [
            Table(shape, index, self, self.rider_tables, self._references, role.thread_owner)
            for index, shape in enumerate(schema.shapes)
        ]
        self.entity_tables = self.tables[1 : 1 + len(schema.entity_shapes)]
        self.player_table = self.tables[-1] if schema.player_shape else None
        """The records that hold players' fields. The engine treats them as entities."""
        self.entities: dict[int, Any] = {}
        self.new_copies: dict[int, Any] = {}
        """The objects from `create` whose `__post_init__` has yet to run, by Python's `id`."""
        self.caches: dict[object, Any] = {}
        """What queries, and adapters such as that for physics, keep. None of it is state."""
        self.world = World(self)
        self._table_of = {table.shape.cls: table for table in self.tables}
        self._families: dict[type, list[Table]] = {}
        self._game = game
        self.insert(game, GAME_ID)

    @property
    def game(self) -> Any:
        return self._game

    @property
    def players(self) -> list[Player]:
        """The list behind `game.players`. A change to it replicates, and calls no hook."""
        players: list[Player] = self._game._tw_players
        return players

    @players.setter
    def players(self, players: list[Player]) -> None:
        self._game._tw_players = players

    @property
    def time(self) -> float:
        return self.role.tick

    @property
    def time_scale(self) -> float:
        scale: float = self.game._tw_time_scale
        return scale

    def entity(self, id: int) -> Any:
        return self.entities.get(id)

    def find_pose(self, id: int) -> StoredPose | None:
        """The pose of a carrier, even if it has left."""
        entity = self.entity(id)
        return self.gone_carriers.get(id) if entity is None else stored_pose(entity)

    def refresh_world_arrays(self, *, take_writes: bool) -> None:
        """Bring the arrays of `world.columns` into line with the entities that have riders."""
        arrays = [each for table in self.rider_tables if (each := table.carriers.world_arrays)]
        for each in arrays if take_writes else ():
            each.take_all_writes()
        for each in arrays:
            each.refresh_all()

    def target(self, id: int) -> Any:
        """The game or the entity that a call is addressed to, or None if it has gone."""
        return self.game if id == GAME_ID else self.entity(id)

    def player(self, id: int) -> Player | None:
        return self.role.player(id)

    def all(self, cls: type) -> list[Any]:
        return in_id_order(self.family(cls))

    def matching(self, cls: type, wanted: Wanted) -> list[Any]:
        """As `all`, but only the entities whose fields have these values."""
        tables = tables_with(cls, self.family(cls), wanted)
        return sorted(
            [each for table in tables for each in entities_with(table, wanted)], key=id_of
        )

    def near(self, tables: list[Table], sweep: Sweep, wanted: Wanted) -> list[Any]:
        """As `matching`, but it may leave out the entities whose hitboxes the sweep misses."""
        found = []
        for table in tables:
            self.family(table.shape.cls)  # A view brings a table up to date when it is asked for.
            found += broad_phase_of(self, table).near(sweep)
        for name, value in wanted.items():
            found = [entity for entity in found if getattr(entity, name) == value]
        return sorted(found, key=id_of)

    def owned(self, player: Player, cls: type) -> list[Any]:
        """A player's entities of this type or its subclasses, in id order."""
        return owned_in_id_order(self.family(cls), player.id) if player.id else []

    def is_record(self, thing: Any) -> bool:
        """Whether this holds a player's fields, and so must not be shown to game code."""
        return self.player_table is not None and type(thing) is self.player_table.shape.cls

    def family(self, cls: type) -> list[Table]:
        """The tables of this type and of its subclasses."""
        if cls not in self._families:
            tables = [table for table in self.tables[1:] if issubclass(table.shape.cls, cls)]
            if not tables and cls.__name__ != "Entity":
                raise self._unlisted(cls)
            self._families[cls] = tables
        return self._families[cls]

    def undrawn_family(self, cls: type) -> list[Table]:
        """As `family`, but a view does not bring them up to date."""
        return Store.family(self, cls)

    def table_of(self, entity: Any) -> Table:
        try:
            return self._table_of[type(entity)]
        except KeyError:
            if isinstance(entity, type):
                name = entity.__name__
                raise UsageError(f"{name} is a class: give an entity, as in {name}()") from None
            raise self._unlisted(type(entity)) from None

    def _unlisted(self, cls: type) -> UsageError:
        if issubclass(cls, Player):
            return UsageError(f"a {cls.__name__} is not an entity: players are in game.players")
        return UsageError(f"{cls.__name__} is not listed in {self.schema.shapes[0].name}.entities")

    def insert(self, entity: Any, id: int) -> None:
        table, place = self.table_of(entity), entity._tw_place
        place.id, place.store, place.access = id, self, self.access
        place.thread_owner = self.role.thread_owner
        table.add(entity)
        if id != GAME_ID:
            self.entities[id] = entity
        if entity._tw_is_sprite and self.has_own_objects:
            entity._tw_rejoin_groups()

    def create(self, table: Table, id: int) -> Any:
        """An object for an entity. Call `run_post_init` once its fields have been loaded."""
        cls: Any = table.shape.cls
        entity = cls.__new__(cls)
        self.insert(entity, id)
        if hasattr(entity, "__post_init__") and self.has_own_objects:
            self.new_copies[builtins.id(entity)] = entity
        return entity

    def run_post_init(self, entities: Iterable[Any]) -> bool:
        """Give the `new_copies` among these their local attributes. Returns whether there were any.

        Their own fields stay as they are. A store that can be written to must then load its other
        entities again, unless these refer to none.
        """
        due = [entity for entity in entities if id(entity) in self.new_copies]
        if due:
            self._set_up(due)
        return bool(due)

    def _set_up(self, copies: list[Any]) -> None:
        set_up_copies(self, copies)
        for entity in copies:
            if entity._tw_is_sprite and row_of(entity) < 0:
                entity._tw_leave_groups()

    def remove(self, entity: Any) -> None:
        if self.rider_tables:
            self._leave_chain(entity)
        self.table_of(entity).remove(entity)
        self.entities.pop(entity.id, None)
        if entity._tw_is_sprite and self.has_own_objects:
            entity._tw_leave_groups()
        if self.is_record(entity) and entity.owner:
            entity.owner._tw_records[self.access] = entity  # Their fields keep their last values.

    def _leave_chain(self, entity: Any) -> None:
        """The object keeps its world pose, and so does any rider that is left without it."""
        if carrier_id(entity):
            set_carrier(entity, 0)
        if (pose := stored_pose(entity)) and riders_of(self, entity.id):
            needed = {id: each for id, each in self.gone_carriers.items() if riders_of(self, id)}
            self.gone_carriers = needed | {entity.id: pose}

    def release_riders(self, carrier: Any) -> None:
        """Detach those of its riders that this store decides for. They stay where they are."""
        for rider in riders_of(self, carrier.id):
            if self.decides_for(rider):
                set_carrier(rider, 0)

    def decides_for(self, entity: Any) -> bool:
        return bool(entity._tw_place.access == Access.WRITE)

    def give_id(self, entity: Any, id: int) -> None:
        """Make an entity that is in no table belong to this store, so that fields can name it."""
        entity._tw_place.id, entity._tw_place.store = id, self

    def copy_despawned(self, original: Any, id: int) -> Any:
        """This store's object for an entity of another store that it has never held."""
        table = self.table_of(original)
        entity = self.create(table, id)
        self.remove(entity)
        table.tidy()
        for index, field in enumerate(table.shape.fields):
            value = field.default if field.is_implicit else getattr(original, field.name)
            value = field.kind.check(value)
            entity._tw_place.values[index] = field.kind.pruned(value, self)
        self.run_post_init([entity])
        return entity

    def set_access(self, entity: Any, access: Access) -> None:
        """Say what becomes of writes to this one entity, in place of the store's own `access`."""
        entity._tw_place.access = access

    def spawn(self, entity: Any, owner: Player | None) -> None:
        self._cannot("spawn")

    def despawn(self, entity: Any) -> None:
        self._cannot("despawn")

    def ready(self, entity: Any, owner: Player | None) -> Table:
        """Check an entity that is about to be spawned, and give it its owner."""
        table = self.table_of(entity)
        if entity._tw_place.store is not None:
            raise UsageError(f"{entity!r} has been spawned before; make a new one")
        if owner is not None:
            entity.owner = owner
        values = entity._tw_place.values
        for index, kind in table.shape.references:
            values[index] = kind.pruned(values[index], self)  # Its target may have gone already.
        return table

    def _cannot(self, action: str) -> None:
        if self.access is Access.REFUSE:
            raise UsageError(f"cannot {action} in a view: only the server's own world can change")


class AuthorityStore(Store):
    """The world that decides what is true: a server's, or a peer's. It gives out the ids."""

    def __init__(self, schema: Schema, role: Role, game: Any) -> None:
        self._references: CollectionReferences = CollectionReferences(self)
        super().__init__(schema, role, game, Access.WRITE)
        self.spawned: list[Any] = [game]
        self.despawned: list[Any] = []
        """These two hold the entities that have come and gone, until replication takes them."""
        self.next_id, self.last_player = GAME_ID + 1, 0
        self.tables_by_name = {table.shape.name: table for table in self.tables[1:]}
        self.put_away = PutAwayEntities(self)
        self.leftovers: dict[int, Leftovers] = {}
        """By id, what an entity or the game was saved with, and has no field for."""
        self.hidden: dict[int, dict[str, HiddenParts]] = {}
        """By id and leaf, undeclared members, and entities that are not here but `may_appear`."""
        self.undeclared_ids: set[int] = set()
        """The saved entities whose types this release of the game does not have."""
        self._has_lost_player = False
        self._controlled = ControlledEntities(self.tables[1:])
        self._stepping = [table for table in self.tables[1:] if hasattr(table.shape.cls, "step")]
        if (warning := OtherGroupWarning(schema)).fields:
            self.other_group_warning = warning

    def family(self, cls: type) -> list[Table]:
        if current_work.get() is not None:  # A thread that `asyncio.to_thread` starts has it too.
            self.role.thread_owner.check("the world")
        return self._families.get(cls) or super().family(cls)

    def spawn(self, entity: Any, owner: Player | None) -> None:
        self.role.thread_owner.check("the world")
        id = self.role.predicted_id(self.ready(entity, owner))
        if id is None:
            id, self.next_id = self.role.ordinary_id(self.next_id), self.next_id + 1
        self.insert(entity, id)
        self.spawned.append(entity)
        self.role.spawned(entity)

    def despawn(self, entity: Any) -> None:
        self.role.thread_owner.check("the world")
        self.table_of(entity)
        if (live := self.entities.get(entity.id)) is not None:
            if self.rider_tables:
                self.release_riders(live)
            self.remove(live)
            self.despawned.append(live)
            self._references.note_despawn(entity.id)
            if self.leftovers or self.hidden:
                self.leftovers.pop(entity.id, None)
                self.hidden.pop(entity.id, None)

    def may_appear(self, id: int) -> bool:
        """Whether a collection that is loaded must remember this entity, which is not here."""
        return id in self.undeclared_ids

    def hide(self, id: int, name: str, parts: HiddenParts) -> None:
        """An entity's dict is never changed in place, since the thread that saves may have it."""
        hidden = {n: each for n, each in self.hidden.pop(id, {}).items() if n != name}
        if parts.ids or parts.members:
            hidden[name] = parts
        if hidden:
            self.hidden[id] = hidden

    def having(self, method: str) -> Iterable[Any]:
        """The entities on which "control" or "step" may run, in id order."""
        if method == "step":
            return in_id_order(self._stepping)
        return self._controlled.walk(self.spawned) if self._controlled.tables else ()

    def ensure_record(self, player: Player) -> None:
        """Give a seated player a record, if players have fields and this one has none."""
        if (table := self.player_table) and not self.owned(player, table.shape.cls):
            self.spawn(table.shape.cls(), player)

    def add_player(self, player: Player) -> str | PendingHook | None:
        """Bring back a player's persistent entities, and tell the game that they have joined.

        If it refuses them, returns why. A human is not in `players` while an async hook runs.
        """
        try:
            returned = self.put_away.bring_back(player)
        except Malformed as error:
            self.role.guard.report(error, "bringing back a player's entities")
            return "what was saved for this player cannot be read"
        self.players.append(player)
        self.ensure_record(player)
        before = self.role.timer.switch((type(self._game), "on_join"))
        try:
            result = self._game.on_join(player)
        except Refused as refusal:
            return self._refuse(player, returned, refusal)
        except Exception as error:
            self.role.guard.report(error, f"{type(self._game).__name__}.on_join")
            return None
        finally:
            self.role.timer.switch(before)
        if not inspect.iscoroutine(result):
            return None
        if player.key:  # A bot counts at once, or a loop that adds enough of them would not end.
            self._unlist(player)
        return PendingHook(result, partial(self._end_join, player, returned))

    def _end_join(self, player: Player, returned: list[Any], error: Exception | None) -> str | None:
        """An async `on_join` that fails refuses the player. It may have been loading what is
        theirs, and `on_leave` would then save what it had not loaded.
        """
        if player.key:
            self.players.append(player)
        if error and not isinstance(error, Refused | CutOff):
            self.role.guard.report(error, f"{type(self._game).__name__}.on_join")
            error = Refused("the server could not let this player in; try again")
        return self._refuse(player, returned, error) if error else None

    def _refuse(self, player: Player, returned: list[Any], why: Exception) -> str:
        self._unlist(player)
        self._despawn_owned(player, lambda entity: any(entity is each for each in returned))
        return str(why) or "the game has refused this player"

    def remove_player(self, player: Player) -> PendingHook | None:
        """Tell the game that a player has left. What they own once its hook has ended is despawned,
        and is put away if it is persistent.
        """
        result = None
        if player in self.players:  # One who never finished joining is not there.
            self._unlist(player)
            result = self.role.run_hook(self._game, "on_leave", player)
        if inspect.iscoroutine(result):
            return PendingHook(result, partial(self._end_leave, player))
        self._end_leave(player, None)
        return None

    def _end_leave(self, player: Player, error: Exception | None) -> None:
        if error and not isinstance(error, CutOff):
            self.role.guard.report(error, f"{type(self._game).__name__}.on_leave")
        self._despawn_owned(player, lambda entity: entity._tw_shape.is_persistent)

    def _unlist(self, player: Player) -> None:
        player.connected = False
        self.players.remove(player)

    def _despawn_owned(self, player: Player, is_kept: Callable[[Any], bool]) -> None:
        owned = [
            each for each in owned_in_id_order(self.tables[1:], player.id) if each.owner is player
        ]
        self.put_away.put_away(player, filter(is_kept, owned))
        for entity in owned:
            self.despawn(entity)
        self._has_lost_player = True

    def settle(self) -> list[str]:
        """End a tick. Returns a line for each bad write through `columns`, now undone."""
        if self.rider_tables and any(each.carriers.world_arrays for each in self.rider_tables):
            for table in self.tables:  # A carrier's place must be sound before a rider's is read.
                table.audit(0, len(table.rows))
            self.refresh_world_arrays(take_writes=True)
        problems = settle_tables(self.tables)
        if self._has_lost_player:
            self._has_lost_player = False
            self._references.note_player_left()
            for table in self.tables:
                table.drop_players()
        if self._references.due:
            self._references.prune()
        self.new_copies.clear()  # Any that are left could not be loaded.
        return problems
