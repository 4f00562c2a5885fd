"""What each client may predict, and be told in order to, worked out from the rules in the docs."""

import math
from collections import Counter, defaultdict

from internals import guesses_of

import tickwire as tw

from .games import NEAR

KEPT_WITHIN = 1.2 * NEAR
LONGEST_LOADING = 2
"""After so many seconds, a client shows a level although it may still hold some of the last."""


def is_hero(thing):
    return type(thing).__name__.endswith("Hero")


class PredictionOracle:
    def __init__(self, oracle):
        self.oracle, self.features = oracle, oracle.features
        self.could_predict = {}
        """By the ids of a player and a hero, the last time at which they could have."""
        self.effects = defaultdict(Counter)
        """By client and name, the effects that it has run, less those that were cancelled."""
        self.teams_of_things = defaultdict(set)
        self.teams_of_players = defaultdict(dict)
        """By a player's id and each set of teams that they have had since the views last agreed,
        when they first had it.
        """
        self._places = defaultdict(list)

    def places_of(self, player, things):
        heroes = [(it.x, it.y) for it in things if is_hero(it) and it.owner is player]
        return self.oracle.seen_from(heroes)

    def predicts(self, player, places, thing, reach):
        if self.features.shared == "all" or (is_hero(thing) and thing.owner is player):
            return True
        return any(math.dist(place, (thing.x, thing.y)) <= reach for place in places)

    def note_tick(self, game, now):
        things = game.world.all(tw.Entity)
        for thing in things:
            self.teams_of_things[thing.id].add(thing.team)
        for player in game.players:
            outlook = self.oracle.outlook(player, things)
            self.teams_of_players[player.id].setdefault(frozenset(outlook.teams), now)
            places, lately = self.places_of(player, things), self._places[player.id]
            lately[:] = [*lately[-game.tick_rate // game.send_rate :], places]
            # What a moving hero is heading for is predicted too, however far that is.
            is_moving = any(each != places for each in lately)
            for hero in filter(is_hero, things) if self.features.shared != "none" else ():
                is_seen = (player.id, hero.id) in self.oracle.may_be_seen
                if is_seen and (is_moving or self.predicts(player, places, hero, KEPT_WITHIN)):
                    self.could_predict[player.id, hero.id] = now

    def note_agreement(self, game, now):
        """Every view is up to date, so no player may be shown the teams that they had before."""
        self.teams_of_players.clear()
        self.note_tick(game, now)

    def count_effects(self, client):
        for event in client.events:
            if isinstance(event, tw.Raised | tw.Cancelled):
                self.effects[client][event.effect.name] += 1 if type(event) is tw.Raised else -1

    def check_frame(self, client, now):
        for id, guess in guesses_of(client).items():
            assert not (guess.whisper or guess.fire or guess.summon or guess.turn), guess
            until = self.could_predict.get((client.player.id, id), -1)
            assert guess.clock / 2 <= until + 0.2, f"{client.player} was sent the input of {id}"
        if self.features.interest in ("group", "radius and group"):
            self._check_levels(client, now)

    def _check_levels(self, client, now):
        """Each team is a level, and no frame has two that the player was never in together."""
        held = self.teams_of_players[client.player.id]
        if len(held) < 2 or now > sorted(held.values())[1] + LONGEST_LOADING:
            return
        shown = {
            thing.team
            for thing in client.view.all(tw.Entity)
            if not (thing.owner or type(thing).__name__.endswith(("Flag", "Missile", "Pet")))
            if len(self.teams_of_things[thing.id]) == 1
        }
        assert any(shown <= teams for teams in held), f"{client.player} has {shown}"

    def check_predicted(self, client, game):
        """Once all is still, a client predicts just the shared things that the rules say."""
        things = game.world.all(tw.Entity)
        player = next(each for each in game.players if each.id == client.player.id)
        places = self.places_of(player, things)
        for seen in filter(self.features.is_shared, client.view.all(tw.Entity)):
            true = game.world.get(seen.id)
            if client.predicts(seen):
                assert self.predicts(player, places, true, KEPT_WITHIN), (player, true)
                is_carried = self.features.riders and true.attached_to is not None
                # Prediction that is switched on again starts from rounded values.
                error = math.dist((seen.x, seen.y), (true.x, true.y))
                assert is_carried or error <= 0.01 * self.features.switches, (player, true)
            else:
                assert not self.predicts(player, places, true, NEAR), (player, true)

    def check_effects(self, client, game):
        """Each has run once, whether or not the client predicted the code that raised it."""
        for name in ("wave", "shout"):
            assert self.effects[client][name] == game.effects[name], (client.player, name)
