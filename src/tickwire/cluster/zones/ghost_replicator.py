"""Ghosts: telling neighbours of our entities near them, and showing theirs."""

import contextlib
from typing import Any

from tickwire.cluster.zones.chains import lacks_carrier
from tickwire.cluster.zones.ghost_codec import GhostCodec, Image
from tickwire.cluster.zones.image_blobs import MissingBase
from tickwire.cluster.zones.zone_channel import ZoneChannel
from tickwire.cluster.zones.zone_map import MAX_HOPS
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game import handles
from tickwire.game.json_values import UNSOUND, whole
from tickwire.game.riders import carrier_id

_STALE_SECONDS = 2.5
"""A ghost with no news for this long is dropped. Each is sent at least once a second."""
_ASK_SECONDS = 0.25
ORPHAN_SECONDS = 0.3
"""A ghost whose entity has left its zone is kept this long, for its next owner to send it."""


class GhostReplicator:
    """Sends images of our entities to nearby zones, and keeps ghosts of theirs up to date."""

    def __init__(self, store: ZoneStore) -> None:
        self._store, self._schema = store, store.schema
        self._images: dict[int, tuple[GhostCodec, Image, list[Any] | None]] = {}
        """By id, for our entities: the codec, the last image, and if that is due, its line for the
        zones that were sent the one before.
        """
        self._before = self._images
        self._lacking: dict[int, set[int]] = {}
        """By zone, the ghosts whose patches we cannot apply, since a message has been lost."""
        self._asked: dict[int, int] = {}
        """By id, the tick until which we do not ask for such a ghost again."""
        self._dying: set[int] = set()
        self._held: dict[int, tuple[int, Any]] = {}
        self._stale_ticks = store.schema.ticks(_STALE_SECONDS)
        self._rounds, self._a_second = 0, max(round(store.schema.send_rate), 1)

    def begin_round(self) -> None:
        self._before, self._images = self._images, {}
        self._rounds += 1

    def write(self, other: ZoneChannel, near: list[Any]) -> dict[str, Any]:
        """The part of a message that brings another zone's ghosts of ours up to date."""
        ids, images, dead = set(), [], self._store.just_dead
        mirrored, has_riders = other.mirrored, bool(self._store.rider_tables)
        for entity in near:
            id = handles.id_of(entity)
            if id not in ids:
                ids.add(id)
                _, image, line = self._images.get(id) or self._take(entity)
                is_whole = id not in mirrored or id in other.lacking
                if has_riders and lacks_carrier(self._store, entity, other.assignment.id):
                    base = (
                        None if is_whole else self._image_before(id, self._store.codec_of(entity))
                    )
                    images.append(self._line(entity, self._store.unattached(entity, image), base))
                elif is_whole:
                    images.append(self._line(entity, image, None))
                elif line:
                    images.append(line)
        other.lacking = frozenset()
        gone, other.mirrored = sorted(mirrored - ids), ids
        left = [id for id in gone if id not in dead]
        dying = [dead[id] for id in gone if dead.get(id)]
        ended = [id for id in gone if id in dead]
        lacking = sorted(self._lacking.pop(other.assignment.id, ()))
        return {"images": images, "dying": dying, "left": left, "dead": ended, "lacking": lacking}

    def _take(self, entity: Any) -> tuple[GhostCodec, Image, list[Any] | None]:
        id, codec = handles.id_of(entity), self._store.codec_of(entity)
        image, before = codec.take(entity), self._image_before(id, codec)
        is_due = (hash((id,)) + self._rounds) % self._a_second == 0 or before != image
        self._images[id] = codec, image, self._line(entity, image, before) if is_due else None
        return self._images[id]

    def _image_before(self, id: int, codec: GhostCodec) -> Image | None:
        """The last round's image, unless a handoff has since given the id to another type."""
        before = self._before.get(id)
        return before[1] if before and before[0] is codec else None

    def _line(self, entity: Any, image: Image, base: Image | None) -> list[Any]:
        hops = self._store.hops.get(handles.id_of(entity), 0)
        return self._store.codec_of(entity).line(entity, hops, image, base)

    def show(self, zone: int, lines: Any, dying: Any) -> None:
        """Take another zone's images. Its game's `step` has despawned the `dying`, and ours must
        see the same world. So they stay for one tick, and updates to other ghosts wait for it.
        """
        for line in dying:
            self._show(zone, line)
            self._dying.add(line[0])
        for line in lines:
            if self._dying and line[0] in self._store.ghosts:
                self._held[line[0]] = zone, line
            else:
                self._show(zone, line)

    def _show(self, zone: int, line: Any) -> None:
        store, tick = self._store, self._store.role.tick
        id, type, hops, items = line
        codec = store.codecs[whole(type, 1, len(store.codecs) - 1)]
        ghost, is_new = store.ghosts.get(id), id not in store.entities
        if ghost and (ghost.codec, ghost.zone, store.hops.get(id)) != (codec, zone, hops):
            ghost = None
        if not (ghost or self._accepts(whole(id, 1), whole(hops, 0, MAX_HOPS))):
            return
        try:
            image = codec.read_image(items, ghost.received if ghost else None)
        except MissingBase:
            self._ask_for(zone, id)
            return
        ghost = ghost or store.make_ghost(store.bring_in(codec.table, id), zone, hops)
        ghost.expires, ghost.received = tick + self._stale_ticks, image
        ghost.show(image, store)
        if is_new and store.set_up(ghost.entity):
            ghost.show(ghost.image, store)

    def _ask_for(self, zone: int, id: int) -> None:
        if id not in self._asked:
            self._asked[id] = self._store.role.tick + self._schema.ticks(_ASK_SECONDS)
            self._lacking.setdefault(zone, set()).add(id)

    def _accepts(self, id: int, hops: int) -> bool:
        store = self._store
        is_ours = id in store.entities and id not in store.ghosts
        return not is_ours and hops >= store.hops.get(id, 0) and id not in store.despawned_ghosts

    def hide(self, zone: int, left: Any, dead: Any) -> None:
        store = self._store
        soon = store.role.tick + self._schema.ticks(ORPHAN_SECONDS)
        for id in left:
            if (ghost := store.ghosts.get(id)) and ghost.zone == zone:
                ghost.expires = min(ghost.expires, soon)
        for id in dead:
            if id in store.ghosts and id not in self._dying:
                store.forget(id, is_dead=True)

    def end_step(self) -> None:
        """Call after the game's `step`: removes dead ghosts, and shows the held images."""
        for id in self._dying & self._store.ghosts.keys():
            self._store.forget(id, is_dead=True)
        held, self._held, self._dying = self._held, {}, set()
        for zone, line in held.values():
            with contextlib.suppress(*UNSOUND):
                self._show(zone, line)

    def disown(self, zone: int) -> None:
        """That zone has restarted from a checkpoint, perhaps with fewer hops than we know of."""
        for id, ghost in self._store.ghosts.items():
            if ghost.zone == zone:
                self._store.hops.pop(id, None)
                ghost.expires = min(ghost.expires, self._store.role.tick + self._stale_ticks)

    def sweep(self) -> None:
        store, tick = self._store, self._store.role.tick
        for id in [id for id, ghost in store.ghosts.items() if ghost.expires <= tick]:
            store.forget(id)
        for rider in [each for table in store.rider_tables for each in table.riders(0)]:
            if rider.id in store.ghosts and store.find_pose(carrier_id(rider)) is None:
                store.forget(rider.id)  # The message with its carrier has been lost.
        self._asked = {id: until for id, until in self._asked.items() if until > tick}
        store.despawned_ghosts = {
            id: until for id, until in store.despawned_ghosts.items() if until > tick
        }
