"""Entity ids that say which spawn they are of, so that a rollback never gives one to another.

A tick that is run again may spawn other entities, or the same ones in another order. So an id has
two parts. The high bits count the spawns, which keeps `world.all` in the order of spawning. The low
bits are a *fingerprint*: a hash of the tick, the entity whose code spawned it, its type, its owner
and the values that it was spawned with. An id that was drawn from a wrong guess then names the
entity of that tick with the same fingerprint, whatever its count now is, or else nothing.

    ordinary:  1000 * tick + count (41 bits) | fingerprint (20)
    predicted:  1 (bit 62) | tick (27 bits) | count (7) | slot (14) | fingerprint (14)

A predicted id has its slot where `schema.ids` has it. What is spawned before the first tick cannot
be undone, and its ids count up from 1.
"""

import zlib
from collections import Counter
from typing import Any

from tickwire.codec.buffers import Writer
from tickwire.game.accessors import shape_of
from tickwire.game.player import Player
from tickwire.game.schema.ids import PREDICTED, parts_of
from tickwire.game.schema.references import PLAYER
from tickwire.game.store import AuthorityStore, Store
from tickwire.game.table import Table

IDS_A_TICK = 1000
_ORDINARY_BITS, _PREDICTED_BITS = 20, 14
_FIRST_FINGERPRINTED = IDS_A_TICK << _ORDINARY_BITS
_COUNT_AT, _COUNTS, _TICK_AT, _TICKS = 28, 128, 35, 1 << 27


def serial_of(id: int) -> int:
    """The value that the world's `next_id` had when this ordinary id was given."""
    return id if id < _FIRST_FINGERPRINTED else id >> _ORDINARY_BITS


def _aliases(id: int) -> range:
    """The ids that differ from this one only in their count."""
    if id >= PREDICTED:
        step, count, counts = 1 << _COUNT_AT, (id >> _COUNT_AT) % _COUNTS, _COUNTS
    elif id >= _FIRST_FINGERPRINTED:
        step, count, counts = 1 << _ORDINARY_BITS, serial_of(id) % IDS_A_TICK, IDS_A_TICK
    else:
        step, count, counts = 1, 0, 1
    return range(id - count * step, id + (counts - count) * step, step)


class SpawnResolver:
    """Finds what a player's command or input names. Its ids may be from a tick that was undone."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def entity(self, id: int) -> Any:
        entities = self._store.entities
        if id not in entities:
            id = min(entities.keys() & _aliases(id), default=id)
        return entities.get(id)

    def player(self, id: int) -> Player | None:
        return self._store.player(id)


class MatchStore(AuthorityStore):
    """The store of a match between peers, where an id depends on the entity that is spawned."""

    spawning: Any = None
    """The entity for which the role is being asked for an id."""

    def ready(self, entity: Any, owner: Player | None) -> Table:
        self.spawning = entity
        return super().ready(entity, owner)


class SpawnIds:
    """Gives the ids of one run of one tick."""

    def __init__(self, tick: int) -> None:
        self._tick = tick
        self._alike: Counter[int] = Counter()
        self._given: set[int] = set()

    def ordinary(self, entity: Any, spawner: Any, serial: int) -> int:
        return self._fingerprinted(serial << _ORDINARY_BITS, _ORDINARY_BITS, entity, spawner)

    def predicted(self, entity: Any, spawner: Any, plain: int) -> int | None:
        """`plain` is the id that a server would give. None if the tick does not fit."""
        if self._tick >= _TICKS:
            return None
        _, slot, count = parts_of(plain)
        high = PREDICTED | self._tick << _TICK_AT | count << _COUNT_AT | slot << _PREDICTED_BITS
        return self._fingerprinted(high, _PREDICTED_BITS, entity, spawner)

    def _fingerprinted(self, high: int, bits: int, entity: Any, spawner: Any) -> int:
        described = zlib.crc32(_description(entity, spawner, self._tick))
        while True:  # Spawns that are alike, or whose hashes collide, differ by their order.
            self._alike[described] += 1
            id = high | zlib.crc32(self._alike[described].to_bytes(4), described) % (1 << bits)
            if (first := _aliases(id).start) not in self._given:
                self._given.add(first)
                return id


def _description(entity: Any, spawner: Any, tick: int) -> bytes:
    """A shot from a ship whose place was guessed wrongly is still that ship's shot. So positions
    and floats count only where there is no spawning entity to tell two spawns apart.
    """
    shape, writer = shape_of(entity), Writer()
    writer.exact = True
    writer.sized(shape.name.encode())
    writer.natural(tick)
    writer.natural(_aliases(spawner.id).start if spawner is not None else 0)
    for field in shape.fields:
        kind, lane = field.kind, field.kind.lanes[0]
        is_place = lane.real or field.name in shape.position.values()
        if field.is_implicit or (spawner is not None and is_place):
            continue
        value = getattr(entity, field.name)
        if kind.names - {PLAYER} and not lane.blob:
            writer.natural(_aliases(kind.to_cell(value)).start)
        else:
            kind.write(writer, value)
    return bytes(writer.finish())
