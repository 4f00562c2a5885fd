"""Ghosts: telling neighbours of our entities near them, and showing theirs."""

import contextlib
from typing import Any

from tickwire.cluster.zones.ghost_codec import Image
from tickwire.cluster.zones.zone_channel import ZoneChannel
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game import handles
from tickwire.game.json_values import UNSOUND, whole

_STALE_SECONDS = 2.5
"""A ghost with no news for this long is dropped. Each is sent at least once a second."""
ORPHAN_SECONDS = 0.3
"""A ghost whose entity has left its zone is kept this long, for its next owner to send it."""


class GhostReplicator:
    """Sends images of our entities to nearby zones, and keeps ghosts of theirs up to date."""

    def __init__(self, store: ZoneStore) -> None:
        self._store, self._schema = store, store.schema
        self._images: dict[int, tuple[Image, list[Any], bool]] = {}
        """By id, for our entities: the last image, its form in a message, and whether it is due."""
        self._before = self._images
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
        mirrored = other.mirrored
        for entity in near:
            id = handles.id_of(entity)
            if id not in ids:
                ids.add(id)
                _, line, is_news = self._images.get(id) or self._take(entity)
                if is_news or id not in mirrored:
                    images.append(line)
        gone, other.mirrored = sorted(mirrored - ids), ids
        left = [id for id in gone if id not in dead]
        dying = [dead[id] for id in gone if dead.get(id)]
        ended = [id for id in gone if id in dead]
        return {"images": images, "dying": dying, "left": left, "dead": ended}

    def _take(self, entity: Any) -> tuple[Image, list[Any], bool]:
        store, id = self._store, handles.id_of(entity)
        codec, before = store.codec_of(entity), self._before.get(id)
        image = codec.take(entity)
        is_due = (hash((id,)) + self._rounds) % self._a_second == 0
        line = codec.line(entity, store.hops.get(id, 0), image)
        self._images[id] = image, line, is_due or before is None or before[0] != image
        return self._images[id]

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
        id, type, hops, state, unsent = line
        codec = store.codecs[whole(type, 1, len(store.codecs) - 1)]
        ghost = store.ghosts.get(id)
        is_new = id not in store.entities
        if not (ghost and (ghost.codec, ghost.zone, store.hops.get(id)) == (codec, zone, hops)):
            if not self._accepts(whole(id, 1), whole(hops)):
                return
            ghost = store.make_ghost(store.bring_in(codec.table, id), zone, hops)
        ghost.expires = tick + self._stale_ticks
        ghost.show(codec.read_state(state), list(unsent), store)
        if is_new and store.set_up(ghost.entity):
            ghost.show(*ghost.image, store)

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
        store.despawned_ghosts = {
            id: until for id, until in store.despawned_ghosts.items() if until > tick
        }
