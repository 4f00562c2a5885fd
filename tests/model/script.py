"""Plays one random game: spells of many changes on a bad network, each followed by a check."""

import contextlib
import itertools
import random
from collections import defaultdict

from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

from .games import SIZE, UNWELCOME, Controls, Features, make_game
from .oracle import Oracle, check_calls, lasting_values

TICK = 1 / 30


class Script:
    def __init__(self, seed, folder):
        self.features, self.rng = Features.draw(seed), random.Random(seed)
        self.oracle = Oracle(self.features)
        self.save = None if self.features.restart == "none" else folder / f"{seed}.save"
        self.sim = Simulation(make_game(self.features, self.oracle.note_tick), seed, save=self.save)
        self.numbers = itertools.count(1)
        """For stamps, secrets and calls, so that no two are alike."""
        self.clients = {}
        """Those that are playing, each with the number from which it must hear every call."""
        self.links, self.identities = {}, {}
        self.requests, self.refused = defaultdict(list), []
        self.is_still = True

    def play(self):
        migrates = self.features.migration != "none"
        if migrates:
            self.join(host=True)
            self.sim.run(0.5)
        for _ in range(4 if migrates else 3):
            self.join()
        self.settle()
        for _ in range(2):
            self.is_still = False
            if self.features.refusals:
                self.refused.append(self.sim.join(identity=UNWELCOME))
            self.disturb(self.rng.randrange(10, 40))
            if migrates:
                self.lose_host()
            elif self.features.reconnects:
                self.reconnect()
            self.disturb(self.rng.randrange(10, 40))
            self.settle()
        if self.save:
            self.restart()
        elif self.features.persistent:
            self.log_out_and_in()

    def join(self, identity=None, host=False):
        link = Link() if host else Link.named(self.features.link)
        identity = identity or tw.Identity(self.rng.randbytes(32))
        dice, fps = random.Random(self.rng.random()), self.rng.choice([20, 30, 45])
        if self.features.slow_client and len(self.clients) == 2:
            # A burst is counted in packets, so at this rate one could outlast the timeout.
            fps, link.burst = 4, 1
        hello = identity.key.hex() if self.features.player_fields else None
        client = self.sim.join(
            link, lambda c: self.frame(c, dice), fps, identity=identity, host=host, hello=hello
        )
        self.clients[client], self.links[client], self.identities[client] = 0, link, identity
        client.tuning.eager = self.rng.random() < 0.7
        return client

    def frame(self, client, dice):
        if client.connected:
            self.oracle.check_frame(client)
        if self.is_still:
            return Controls()
        move = {axis: dice.choice([-1, 0, 1, 1]) for axis in ("dx", "dy")}
        return Controls(**move, fire=dice.random() < 0.12, summon=dice.random() < 0.05)

    def disturb(self, ticks):
        for _ in range(ticks):
            for _ in range(self.rng.choice([0, 0, 1, 2, 12])):
                self.change()
            if self.rng.random() < 0.4:
                self.call()
            if self.features.outages and self.rng.random() < 0.02:
                self.cut_off()
            self.sim.run(TICK)

    def settle(self):
        """The links stay as bad as they were, so the last news may take some time to arrive."""
        self.is_still = True
        self.sim.run(1.5)
        # Under a budget that a client's own entities use up, the others go a few to a second.
        # Long values also queue for a slow client on a lossy link.
        features = self.features
        is_slow = features.budget < 10_000 or (features.slow_client and features.long_values)
        for _ in range(240 if is_slow else 30):
            with contextlib.suppress(AssertionError):
                return self.check()
            self.sim.run(0.5)
        return self.check()

    def check(self):
        game = self.sim.game
        for client in self.clients:
            assert client.connected, client.error
            self.oracle.check_view(client, game)
        check_calls(game, self.requests, self.clients)
        assert not self.sim.stats.violations
        for client in self.refused:
            # The host may have gone before it could answer.
            assert str(client.error) == "not you" or (client.error and game.host_migration)
            assert (client.view.all(tw.Entity), client.game.heard) == ([], [])

    def change(self):
        """One change by the server, between two ticks."""
        features, rng, game = self.features, self.rng, self.sim.game
        things, players = game.world.all(tw.Entity), game.players
        if not (things and players):
            return
        thing, other, player = rng.choice(things), rng.choice(things), rng.choice(players)
        place = {"x": rng.uniform(0, SIZE), "y": rng.uniform(0, SIZE)}
        match rng.randrange(14):
            case 0 | 1:
                kind = game.kinds[
                    rng.choice(["Crate", "Crate", "Crate", "Flag", "Hero", "Missile"])
                ]
                owner = rng.choice([None, None, player])
                game.world.spawn(kind(**place, team=rng.randrange(4)), owner=owner)
            case 2:
                game.world.despawn(thing)
            case 3:
                thing.teleport(**place)
            case 4:
                thing.x, thing.cloaked = place["x"], rng.random() < 0.3
            case 5:
                thing.team = rng.randrange(4)
            case 6:  # Teams are dealt anew, so a player's group and its members change at once.
                for each in things:
                    each.team = rng.randrange(4) if each.owner else each.team
                for each in players if features.teams_on_players else ():
                    each.team = rng.randrange(4)
            case 7:
                for each in things:
                    each.stamp, each.secret = next(self.numbers), next(self.numbers)
                for each in players if features.player_fields else ():
                    each.secret, each.link = next(self.numbers), thing
            case 8 if features.owner_changes:
                thing.owner = rng.choice([None, player])
            case 9 if features.references:
                thing.link, other.link = other, thing
                game.links = rng.sample(things, min(len(things), 3))
            case 10 if features.references:
                thing.links = things if features.long_values else [other, thing]
                other.scores[thing] = rng.randrange(9)
            case 11 if features.long_values:
                notes = [f"note {rng.random()}" for _ in range(rng.choice([1, 30, 90]))]
                rng.choice([thing, other, game]).notes = notes
                if features.player_fields:
                    player.notes = notes
            case 12 if features.viewpoints:
                player.viewpoint = rng.choice([None, (place["x"], place["y"])])
            case 13:
                audience = rng.choice([players, [player]])
                game.announce(next(self.numbers), self.padding(), thing, audience)

    def padding(self):
        return self.rng.randbytes(self.rng.choice([0, 0, 3000 * self.features.long_values]))

    def call(self):
        client, ordered = self.rng.choice(list(self.clients)), self.rng.random() < 0.7
        number, ask = next(self.numbers), client.game.ask if ordered else client.game.ask_unordered
        self.requests[client].append((number, ordered, ask(number, self.padding())))

    def cut_off(self):
        """An outage, perhaps long enough for the player to drop, but not to lose their seat."""
        client = self.rng.choice([each for each in self.clients if each.host is not each.player])
        link, seconds = self.links[client], self.rng.choice([0.3, 1.5, 5])
        if self.features.migration != "none" and len(self.clients) < 5:
            seconds = min(seconds, 1.5)  # Too few would be left to tell whose link has failed.
        loss, link.loss = link.loss, 1
        self.sim.run(seconds)
        link.loss = loss
        if self.features.migration == "none" and self.rng.random() < 0.5:
            link.rebind()

    def reconnect(self):
        """A player's program crashes, and they join again with the same key."""
        old = self.rng.choice(list(self.clients))
        self.sim.freeze(old)
        del self.clients[old]
        new = self.join(self.identities[old])
        while not new.connected:
            assert new.error is None
            self.sim.run(TICK)
        assert new.player.id == old.player.id
        self.clients[new] = next(self.numbers)

    def log_out_and_in(self):
        old = self.rng.choice([each for each in self.clients if each.host is not each.player])
        game, id = self.sim.game, old.player.id
        before = lasting_values(game, lambda owner: owner and owner.id == id)
        old.close()
        del self.clients[old]
        run_until(self.sim, lambda: id not in [player.id for player in game.players])
        assert before.keys().isdisjoint(thing.id for thing in game.world.all(tw.Entity))
        self.come_back([old], before)

    def restart(self):
        if self.features.restart == "kill":
            self.sim.run(3.1)  # That is time for a save, after which nothing changes.
        before = lasting_values(self.sim.game, lambda owner: True)
        unowned = lasting_values(self.sim.game, lambda owner: owner is None)
        if self.features.restart == "stop":
            self.sim.close()
        self.sim = Simulation(type(self.sim.game), self.rng.randrange(1000), save=self.save)
        assert lasting_values(self.sim.game, lambda owner: True) == unowned
        old, self.clients, self.refused = list(self.clients), {}, []
        self.come_back(old, before)

    def come_back(self, old_clients, before):
        """They find all that was saved, and then play on by the usual rules."""
        for old in old_clients:
            self.join(self.identities[old])
        run_until(self.sim, lambda: all(client.connected for client in self.clients))
        now = lasting_values(self.sim.game, lambda owner: True)
        for id, values in before.items():
            assert now.get(id) == values, f"thing {id} was {values}, and is {now.get(id)}"
        self.is_still = False
        self.disturb(10)
        self.settle()

    def lose_host(self):
        run_until(self.sim, lambda: all(each.host for each in self.clients))  # All can follow.
        host = next(each for each in self.clients if each.host is each.player)
        self.sim.freeze(host) if self.features.migration == "crash" else host.close()
        del self.clients[host]
        if self.features.migration == "crash":
            self.requests.pop(host, None)  # Nobody is left to be told a wrong answer.
        old = self.sim.game
        for _ in range(600):
            self.call() if self.rng.random() < 0.1 else self.sim.run(TICK)
            if self.sim.game is not old and all(client.connected for client in self.clients):
                break
