"""Targets for what the zones and the nodes of a world send each other."""

import copy
import functools
import json
import math
import zlib
from unittest import mock

from pydantic_core import from_json, to_json

from fuzz.estate import Barn, Cart, CrowdedEstate, Estate, Farmer, Sack, play
from fuzz.wire import Target
from tickwire.cluster.bus import _PART, MessageParts
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.cluster.zone_host import ZoneHost


def started(game):
    """A world on one node, and its two zones from west to east."""
    world = SimulatedWorld(game, seed=1)
    zones = world.add_node().zone_host.zones
    while len(zones) < 2 or sum(len(game.world.all(Barn)) for game in world.games) < 4:
        world.run(0.1)
    return world, *sorted(zones.values(), key=lambda zone: zone.game.zone.area.left)


def overheard():
    """All that the zones say while players and a loaded cart cross, leave, and make one split."""
    said, post = [], ZoneHost._post

    def overhear(host, to, message):
        said.append(from_json(to_json(message)))
        post(host, to, message)

    with mock.patch.object(ZoneHost, "_post", overhear):
        world, west, east = started(CrowdedEstate)
        world.join(play=play, hello="Ann")
        west.game.add_bot(west.game.walk, hello="Bob")
        cart, sack = (west.game.world.spawn(kind(x=95, y=60)) for kind in (Cart, Sack))
        sack.attach(cart)
        world.run(3)
        for name in ("Cy", "Di"):
            east.game.add_bot(hello=name).owned(Farmer)[0].teleport(x=150, y=190)
        world.run(4)
        assert len(world.games) > 2, "no zone has split"
        game = next(game for game in world.games if any(each.key for each in game.players))
        other = next(each for each in world.games if each is not game)
        stranger = next(z for z in world.nodes[0].zone_host.zones.values() if z.game is other)
        player = stranger._seats.player(next(each.id for each in game.players if each.key))
        stranger._authority.kick(player, "go")
        stranger._authority.ban(player, "stay away", 60, True)
        world.run(0.5)
        world.close()
    return said


def _traits(message):
    """Which parts it has, and which kinds of item, image, change and notice."""
    found = {name for name, value in message.items() if value}
    found |= {("image", line[1]) for line in message.get("images", ())}
    for item in message.get("items", []) + message.get("calls", []) + message.get("notices", []):
        found |= {(item["kind"], name, bool(value)) for name, value in item.items()}
        found |= {("change", name) for name in item.get("changes") or ()}
        found |= {("record", r.get("type"), bool(r.get("key"))) for r in item.get("records", ())}
        found.add(("rpc", item.get("rpc")))
    return found


@functools.cache
def recorded():
    """The shortest message with each trait, addressed from the west zone to the east one.

    `Neighbour` replaces the zeros in their ticks and sequence numbers with current values.
    """
    world, west, east = started(Estate)
    sender, kept, seen = west.border.assignment, [], set()
    world.close()
    for message in sorted(overheard(), key=lambda each: len(to_json(each))):
        if not (traits := _traits(message)) <= seen:
            seen |= traits
            message |= {"from": sender.id, "fence": sender.fence}
            message |= {"to": east.border.assignment.name} if "to" in message else {}
            for part in (message, *message.get("items", ()), *message.get("calls", ())):
                part |= dict.fromkeys(part.keys() & {"tick", "first", "taken"}, 0)
            kept.append(message)
    return kept


class Neighbour:
    """A running zone with a player in it, whose neighbour's messages are replaced by the input.

    The zone reads each message at once, but runs its ticks only after several, since they are slow.
    """

    episode, between_ticks = 20_000, 48

    def __init__(self):
        self.world, west, self.zone = started(Estate)
        self.host, self.store = self.world.nodes[0].zone_host, self.zone._store
        # The player who lives here, and their entities, must not have the ids of recorded ones.
        self.world.nodes[0].lease_manager.player_ids.reverse()
        west._store.next_id += 1000
        self.store.next_id += 1000
        self.client = self.world.join(play=play, hello="Ann", fps=20)
        while not self.zone.game.players:
            self.world.run(0.1)
        west.border._post = lambda to, message: None
        self.channel = self.zone.border._channel(west.border.assignment)
        self.residents = {*self.store.entities, *(-each.id for each in self.zone.game.players)}
        self.zone.room.lifecycle.fail, self.count = self.fail, 0

    @property
    def spent(self):
        """A message may be sound, and yet put out the player."""
        return self.client.error is not None

    def __del__(self):
        self.world.close()

    def fail(self):
        """The room calls this as it handles an error in the engine."""
        raise

    def deliver(self, data):
        """Returns whether the node has passed it on to the zone."""
        current = {b"tick": self.store.role.tick - 1, b"first": self.channel._taken}
        for name, value in (current | {b"taken": self.channel._sent}).items():
            data = data.replace(b'"%s":0,' % name, b'"%s":%d,' % (name, value))
        waiting = len(self.zone.border.inbox)
        self.host._deliver(data)
        return len(self.zone.border.inbox) > waiting

    def feed(self, data):
        if self.deliver(data):
            self.zone.border.read()
            self.count += 1
            if self.count % self.between_ticks == 0:
                self.run(2)

    def feed_whole(self, data):
        self.deliver(data)
        self.run(8)

    def run(self, ticks):
        """The zone also makes a checkpoint, which its node writes to the database."""
        self.zone._seats.is_changed = True
        self.world.run(ticks / 60)
        assert not self.zone.room.lifecycle.is_ending
        self.evict()

    def evict(self):
        """Remove what has been handed over, since the zone would ignore it a second time."""
        store = self.store
        for player in self.zone.game.players:
            if -player.id not in self.residents:
                store.role.kick(player, "")
        for id in store.entities.keys() - self.residents:
            if id in store.ghosts:
                store.forget(id)
            elif id in store.entities and not store.is_record(store.entities[id]):
                store.despawn(store.entities[id])
        store.despawned_ghosts.clear()


class Messages(Neighbour):
    """The bytes that come from the bus."""

    def seeds(self):
        return [to_json(message) for message in recorded()]


_ODD_VALUES = [
    *[None, True, False, 0, 1, -1, 2, 255, 0.5, -1e308, 1e308, math.inf, math.nan],
    *[2**31, 2**53, 2**60, 2**62, 2**63 - 1, 2**63, -(2**63), 10**400],
    *["", "\0", "x" * 2000, "AAAA", "step", "on_start", "Barn", "Tenant", "kick", "handoff"],
    *[[], [[]], [None], [0, 0], [[0, 0]], [1e308, math.nan], [[math.inf, 0]], {}, {"$type": "?"}],
]


def _places(value):
    """Each list or dict in a message, with each of its indexes or keys."""
    keys = value if type(value) is dict else range(len(value)) if type(value) is list else ()
    return [each for key in keys for each in [(value, key), *_places(value[key])]]


class Edits(Neighbour):
    """Messages that are still JSON, which damage to their bytes seldom leaves them.

    The first byte chooses a message. Each four after it choose a place in that, and a change there.
    """

    def seeds(self):
        """A message has more of them if it has more places."""
        counts = [len(_places(message)) // 30 + 1 for message in recorded()]
        return [bytes([n, 0, n, 0, k]) for n, count in enumerate(counts) for k in range(count)]

    def deliver(self, data):
        message = from_json(to_json(recorded()[data[0] % len(recorded()) if data else 0]))
        places = _places(message)
        for at in range(1, min(len(data) - 3, 13), 4):
            # Adding the other bytes in makes damage to any of them choose another place.
            number, way, choice = hash(tuple(data[at : at + 4])), *data[at + 2 : at + 4]
            holder, key = places[number % len(places)]
            if key in (holder if type(holder) is dict else range(len(holder))):
                self.edit(holder, key, (way + number // 4096) % 8, choice + number // 65536, places)
        return super().deliver(to_json(message))

    def edit(self, holder, key, way, choice, places):
        if way == 0:
            del holder[key]
        elif way == 1 and type(holder) is list:
            holder.insert(key, holder[key])
        elif way == 2:
            ids = sorted(self.residents | self.store.entities.keys())
            holder[key] = ids[choice % len(ids)]
        elif way == 3 and type(holder[key]) is int:
            holder[key] = (-holder[key], holder[key] + 1, float(holder[key] % 2**63))[choice % 3]
        else:
            holder[key] = copy.deepcopy(_ODD_VALUES[choice % len(_ODD_VALUES)])


class BusParts(Target):
    """A message that was too long for NATS, in parts. Only a whole one may come out.

    A guided fuzzer can forge a checksum, and so make a sound message of one part.
    """

    message = json.dumps({"images": list(range(40))}).encode()

    def __init__(self):
        self.parts, self.sound = MessageParts("here"), self.seeds()

    def seeds(self):
        return list(MessageParts("there").split(self.message, 80))

    def feed(self, data):
        at = len(data) % len(self.sound)
        for part in [*self.sound[:at], data, *self.sound[at + 1 :]]:
            if (whole := self.parts.take(part)) not in (None, self.message):
                assert zlib.crc32(whole) == _PART.unpack_from(part)[1]
        assert [self.parts.take(part) for part in self.sound][-1] == self.message
        assert len(self.parts._unfinished) <= 256
