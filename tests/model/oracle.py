"""What each player may see, worked out from the rules in the docs.

It reads only the server's world, through the public API, and shares no code with the engine. Each
answer is found by going over every entity.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from random_values import comparable

import tickwire as tw

from .fields import STEP
from .games import CELL, MARGIN, RADIUS, SIZE, TILES

FAR = 1.25 * (RADIUS + MARGIN) + 2 * 16 * CELL
"""No tile is sent from farther than this, which allows for prefetching and for whole chunks."""
_TILE_PLACES = (np.indices((TILES, TILES)) + 0.5) * CELL


class Outlook(NamedTuple):
    places: list
    teams: set
    levels: list
    """For each place, the team of the entity that is there, or None for a viewpoint."""


class Oracle:
    def __init__(self, features):
        self.features = features
        self.allowed = defaultdict(set)
        """By player id, each (entity id, field, value) that they could see after some tick."""
        self.existed = set()
        self.states = set()
        """The `state_of` each thing, player and game after each tick."""
        self.visited = defaultdict(set)
        """By player id, the places that they have seen from."""
        self.may_be_seen = set()
        """The ids of a player and a thing, for each that they may have seen at the last tick."""
        self.last_unseen = {}
        """By the ids of a player and a thing, the last tick at which it may have been hidden."""
        self._lately, self._digests = defaultdict(list), {}

    def outlook(self, player, things):
        """What a hero's `control` has spawned gives its owner neither a place nor a team."""
        own = [thing for thing in things if thing.owner is player and not thing.from_control]
        given = player.viewpoint
        # A new host gives a point back as a list of one.
        points = [] if given is None else given if isinstance(given[0], tuple) else [given]
        places = self.seen_from([point[:2] for point in points] or [(it.x, it.y) for it in own])
        teams = {player.team} if hasattr(player, "team") else {thing.team for thing in own}
        levels = [None] * len(points) or [thing.team for thing in own]
        return Outlook(places, teams, [each for each in levels for _ in self.seen_from([(0, 0)])])

    def seen_from(self, places):
        """Where positions wrap, an entity or a viewpoint sees across the ends too."""
        shifts = (0, -SIZE, SIZE) if self.features.position.wrap else (0,)
        return [(x + dx, y + dy) for x, y in places for dx in shifts for dy in shifts]

    def sees(self, player, outlook, thing, reach):
        name, interest = type(thing).__name__, self.features.interest
        if interest == "none" or name.endswith("Flag") or thing.owner is player:
            return True
        by_spawner = ["spawner"] if thing.owner else ["spawner", "owner"]
        is_predicted = name.endswith("Missile") and self.features.missiles in by_spawner
        if is_predicted and thing.spawner == player.id:
            return True
        near = any(
            math.dist(place, (thing.x, thing.y)) <= reach
            for place, level in zip(outlook.places, outlook.levels, strict=True)
            if not self.features.within or level in (None, thing.team)
        )
        friendly = thing.team in outlook.teams
        return {
            "radius": near,
            "group": friendly,
            "radius or group": near or friendly,
            "radius and group": near and friendly,
            "radius and rule": near and not thing.cloaked,
        }[interest]

    def note_tick(self, game):
        things = game.world.all(tw.Entity)
        self.may_be_seen = set()
        self.existed.update(thing.id for thing in things)
        self.note_states(game)
        for player in game.players:
            outlook, lately = self.outlook(player, things), self._lately[player.id]
            self.visited[player.id].update(outlook.places)
            lately[:] = [*lately[-game.tick_rate // game.send_rate :], outlook]
            if not any(thing.owner is player and not thing.from_control for thing in things):
                # One who has lost their last entity keeps its place and team for one more snapshot.
                places = [place for each in lately for place in each.places]
                teams = {team for each in lately for team in each.teams}
                outlook = Outlook(places, teams, [n for each in lately for n in each.levels])
            if self.features.player_fields:
                self.allowed[player.id].add((player.id, "own secret", player.secret))
            for thing in things:
                if not (is_seen := self.sees(player, lately[-1], thing, RADIUS)):
                    self.last_unseen[player.id, thing.id] = game.tick
                if is_seen or self.sees(player, outlook, thing, RADIUS + MARGIN):
                    self.allowed[player.id].add((thing.id, "stamp", thing.stamp))
                    self.may_be_seen.add((player.id, thing.id))
                if thing.owner is player:
                    self.allowed[player.id].add((thing.id, "secret", thing.secret))

    def note_states(self, game):
        holders = self._holders(game, game.world.all(tw.Entity))
        self.states.update(self.state_of(each, game) for each in holders)

    def _holders(self, game, things):
        return [game, *things, *(game.players if self.features.player_fields else ())]

    def state_of(self, holder, game, is_suspect=False):
        """The fields that do not glide. References are left out, since they depend on the view.

        To save time, the data is read again only if it says that it has changed, or `is_suspect`.
        """
        name = type(holder), getattr(holder, "id", 0)
        version = holder.revision, holder.edits
        if is_suspect or self._digests.get((game, name), [None])[0] != version:
            self._digests[game, name] = version, hash(data_of(holder, shown=()))
        others = [getattr(holder, field, None) for field in ("team", "cloaked")]
        return name, *self._digests[game, name], tuple(holder.notes), *others

    def check_states(self, client):
        """What is drawn and not predicted is as it was on the server at one tick."""
        things = [
            thing
            for thing in client.view.all(tw.Entity)
            if not self.features.has_rates(thing) and not self._may_predict(client, thing)
        ]
        changed = {id(each.entity) for each in client.events if isinstance(each, tw.Changed)}
        for holder in self._holders(client.game, things):
            state = self.state_of(holder, client.game, id(holder) in changed)
            if state not in self.states:  # A new host may have used the same revision again.
                state = self.state_of(holder, client.game, is_suspect=True)
            assert state in self.states, f"{holder!r} was never as {client.player} has it"

    def _may_predict(self, client, thing):
        name = type(thing).__name__
        if self.features.is_shared(thing):
            return client.predicts(thing)
        if name.endswith(("Missile", "Pet")):  # Its spawner may predict it, whoever owns it now.
            return thing.owner is client.player or self.features.owner_changes
        return name.endswith("Hero") and thing.owner is client.player

    def check_tiles(self, client, game, places):
        seen, true = client.game.tiles.array, game.tiles.array
        if self.features.tiles == "whole" or "radius" not in self.features.interest:
            assert np.array_equal(seen, true), f"{client.player} has the wrong tiles"
            return
        near = tiles_within(RADIUS, places)
        assert np.array_equal(seen[near], true[near]), f"{client.player} has the wrong tiles"
        visited = {(round(x, -1), round(y, -1)) for x, y in self.visited[client.player.id]}
        assert not seen[~tiles_within(FAR, visited)].any(), f"{client.player} was sent far tiles"

    def check_frame(self, client):
        """A view may be out of date, but it never shows a value that was hidden from its player."""
        allowed = self.allowed[client.player.id]
        self.check_states(client)
        for each in client.game.players if self.features.player_fields else ():
            assert not each.secret or (each.id, "own secret", each.secret) in allowed
            assert each.link is None or client.view.get(each.link.id) is each.link
        for thing in client.view.all(tw.Entity):
            is_own_guess = thing.owner is client.player and not thing.stamp
            if not is_own_guess:
                assert (thing.id, "stamp", thing.stamp) in allowed, f"{thing!r} is hidden"
            if thing.secret > 0:
                assert (thing.id, "secret", thing.secret) in allowed, f"{thing!r} shows its secret"
            for other in filter(None, (thing.link, *thing.links, *thing.scores)):
                assert client.view.get(other.id) is other, f"{thing!r} names what is not in view"

    def check_view(self, client, game):
        """Once all is still, a view is exactly what the rules say."""
        player = {each.id: each for each in game.players}.get(client.player.id)
        assert player, f"player {client.player.id} has no seat"
        things = game.world.all(tw.Entity)
        outlook, shown = self.outlook(player, things), {e.id for e in client.view.all(tw.Entity)}
        must, may = (
            {thing.id for thing in things if self.sees(player, outlook, thing, reach)}
            for reach in (RADIUS, RADIUS + MARGIN)
        )
        assert not must - shown, f"player {player.id} lacks {[*map(game.world.get, must - shown)]}"
        assert not shown - may, f"player {player.id} sees {[*map(client.view.get, shown - may)]}"
        for world in (client.view, game.world):
            kept = [each for each in world.all(tw.Entity) if each.team == 1 and not each.cloaked]
            assert world.all(tw.Entity, team=1, cloaked=False) == kept
        assert [each.id for each in client.game.players] == [each.id for each in game.players]
        for name in ("links", "notes"):
            assert plain(getattr(client.game, name)) == plain(getattr(game, name), shown)
        assert data_of(client.game) == data_of(game, shown)
        if self.features.tiles != "none":
            self.check_tiles(client, game, outlook.places)
        for id in shown:
            self._check_thing(client.view.get(id), game.world.get(id), player, shown)
        assert {each.id for each in client.player.owned(tw.Entity)} == {
            thing.id for thing in things if thing.owner is player
        }
        for seen, true in zip(client.game.players, game.players, strict=True):
            if self.features.player_fields:
                self._check_player(seen, true, player, shown)

    def _check_player(self, seen, true, player, shown):
        assert seen.name == true.name == true.hello == true.key.hex()
        assert seen.secret == (true.secret if true is player else 0)
        assert data_of(seen) == data_of(true, shown)
        for name in ("notes", "link", "team"):
            assert plain(getattr(seen, name, None)) == plain(getattr(true, name, None), shown), name

    def _check_thing(self, seen, true, player, shown):
        where = player, seen, true
        assert type(seen) is type(true), where
        if hasattr(seen, "__post_init__"):
            assert (seen.set_ups, true.set_ups, "set up" in true.notes) == (1, 1, False), where
        gaps = [seen.x - true.x, seen.y - true.y]
        gaps = [math.remainder(gap, SIZE) for gap in gaps] if self.features.position.wrap else gaps
        assert math.hypot(*gaps) <= STEP * len(chain_of(true)), where
        assert data_of(seen) == data_of(true, shown), where
        assert seen.secret == (true if true.owner is player else type(true)()).secret, where
        assert (seen.from_control, seen.spawner) == (False, 0), where
        assert getattr(seen.owner, "id", 0) == getattr(true.owner, "id", 0), where
        references = ("link", "links", "scores", "pet", "target", "attached_to")
        for name in ("team", "cloaked", "stamp", "notes", *references):
            wanted = plain(getattr(true, name, None), shown)
            assert plain(getattr(seen, name, None)) == wanted, (name, where)


def chain_of(thing):
    """The thing and the carriers under it, each of which adds its rounding to what is drawn."""
    return [] if thing is None else [thing, *chain_of(thing.attached_to)]


def tiles_within(reach, places):
    found = np.zeros((TILES, TILES), bool)
    for x, y in places:
        found |= (_TILE_PLACES[0] - x) ** 2 + (_TILE_PLACES[1] - y) ** 2 <= reach**2
    return found


def data_of(holder, shown=None):
    values = [getattr(holder, name, None) for name in (*holder.declared, "order")]
    return holder.revision, holder.edits, tuple(holder.bulk), comparable(values, shown)


def plain(value, shown=None):
    """With ids for entities. One that is not `shown` is None, or is left out of its collection."""

    def is_shown(item):
        return shown is None or not isinstance(item, tw.Entity) or item.id in shown

    if isinstance(value, list):
        return [plain(item) for item in value if is_shown(item)]
    if isinstance(value, dict):
        return {plain(key): item for key, item in value.items() if is_shown(key)}
    if isinstance(value, tw.Entity):
        return value.id if is_shown(value) else None
    return value


def lasting_values(game, is_wanted):
    """By id, the values of the things that outlast their players, if `is_wanted(owner)`.

    Missiles are left out, since they move by themselves.
    """
    names = ("team", "cloaked", "stamp", "secret", "notes", "from_control", "spawner")
    return {
        thing.id: [thing.owner and thing.owner.key, data_of(thing, shown=())]
        + [plain(getattr(thing, name)) for name in names]
        + [round(thing.x, 4), round(thing.y, 4)]  # A rider's offset is rounded when it is loaded.
        for thing in game.world.all(tw.Entity)
        if is_wanted(thing.owner) and (thing.persistent or thing.owner is None)
        if not type(thing).__name__.endswith("Missile")
    }


def check_calls(game, requests, clients, arguments):
    """Each reliable call took effect once in the state that survives, and its answer says so."""
    assert len(set(game.ran)) == len(game.ran), "a call ran twice"
    for client, calls in requests.items():
        for number, _, request in calls:
            if game.host_migration and "cut off" in (request.reason or ""):
                assert number not in game.ran, "a call took effect, and was refused"
            elif client in clients or request.status == "confirmed":
                assert request.status == "confirmed", (number, request)
                count = request.result.count
                assert game.ran[count - 1 : count] == [number], (number, request)
                assert comparable(request.result.value) == arguments[number]
        in_order = [number for number, ordered, _ in calls if ordered and number in game.ran]
        assert in_order == [number for number in game.ran if number in in_order]
    for client, since in clients.items():
        told = game.told.get(client.player.id, [])
        heard = [number for number in client.game.heard if number in told]
        # A client that took over a seat hears what was sent from then on, and perhaps more.
        due = [number for number in told if number > since]
        assert heard == told[len(told) - len(heard) :], f"player {client.player.id} heard {heard}"
        assert {*due} <= {*heard}, f"player {client.player.id} missed { ({*due} - {*heard}) }"
        assert len(set(client.game.heard)) == len(client.game.heard), "a call was heard twice"
        assert client.game.arguments.items() <= arguments.items()
