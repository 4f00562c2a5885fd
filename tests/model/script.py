"""Plays one random game: spells of many changes on a bad network, each followed by a check."""

import contextlib
import itertools
import random
from collections import Counter, defaultdict

from random_values import comparable, draw
from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

from .games import SIZE, TILES, UNWELCOME, Features, change_data, make_game, new_bulk
from .oracle import Oracle, check_calls, lasting_values
from .prediction_oracle import PredictionOracle

TICK = 1 / 30


class Script:
    def __init__(self, seed, folder):
        self.features, self.rng = Features.draw(seed), random.Random(seed)
        self.oracle = Oracle(self.features)
        self.predictions = PredictionOracle(self.oracle)
        self.save = None if self.features.restart == "none" else folder / f"{seed}.save"
        self.closing_game = None
        self.sim = Simulation(make_game(self.features, self.note_tick), seed, save=self.save)
        self.numbers = itertools.count(1)
        """For stamps, secrets and calls, so that no two are alike."""
        self.clients = {}
        """Those that are playing, each with the number from which it must hear every call."""
        self.founders = []
        """The guests who were there from the start."""
        self.links, self.identities = {}, {}
        self.requests, self.refused = defaultdict(list), []
        self.arguments = {}
        """By the number of a call, the value that it was given."""
        self.unanswered = defaultdict(list)
        """By client, each pending request, with the id of the thing that it changes."""
        self.orders = {comparable(self.sim.game.controls().order)}
        self.turned = Counter()
        """By a player's key, the sum of the deltas that they have given."""
        self.is_still, self.has_lost_state = True, False

    def note_tick(self, game):
        self.oracle.note_tick(game)
        self.predictions.note_tick(game, self.sim.now)

    def play(self):
        migrates = self.features.migration != "none"
        if migrates:
            self.join(host=True)
            self.sim.run(0.5)
        for _ in range(4 if migrates else 3):
            self.founders.append(self.join())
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
        self.predictions.count_effects(client)
        if self.closing_game:  # Its host's last calls run in a tick that has no `step` to note it.
            self.oracle.note_states(self.closing_game)
        if client.connected:
            self.oracle.check_frame(client)
            self.predictions.check_frame(client, self.sim.now)
            self.check_order(client)
        is_off = (
            self.features.switches
            and (int(4 * self.sim.now) + self.identities[client].key[0]) % 3 == 0
        )
        client.tuning.prediction = self.is_still or not is_off
        always = {"weapon": 1, "whisper": 1, "clock": int(2 * self.sim.now)}
        if self.is_still:
            return client.game.controls(**always)
        self.turned[self.identities[client].key] += 1
        controls = client.game.controls(
            **{axis: dice.choice([-1, 0, 1, 1]) for axis in ("dx", "dy")},
            fire=dice.random() < 0.12,
            summon=dice.random() < 0.05,
            dice=dice.randrange(256) if dice.random() < 0.2 else 0,
            order=self.noted_order(dice),
            turn=1,
            **always,
        )
        controls.is_pressing = controls.fire or controls.summon
        return controls

    def noted_order(self, dice):
        self.orders.add(comparable(order := draw(self.features.order, dice, [])))
        return order

    def check_order(self, client):
        """No call or reply has run before the changes that it followed.

        A new host goes back to an earlier state, so this holds only until a host is lost.
        """
        if self.has_lost_state:
            return
        assert client.game.too_soon == [], client.game.too_soon
        for request, id in self.unanswered[client]:
            thing, answer = client.view.get(id), request.result
            if thing is None or answer is None or self.features.has_rates(thing):
                continue
            # The changes to one that has gone, or been hidden, may never be sent.
            was_hidden = self.oracle.last_unseen.get((client.player.id, id), 0) >= answer.tick
            if not was_hidden and self.sim.game.world.get(id) is not None:
                assert thing.revision >= answer.revision, (thing, request)
        self.unanswered[client] = [e for e in self.unanswered[client] if e[0].status == "pending"]

    def disturb(self, ticks):
        things = self.sim.game.world.all(tw.Entity)
        busy = self.rng.choice([self.sim.game, *things])
        for _ in range(ticks):
            if (tick := self.sim.game.tick) % 6 == 0:
                self.sim.game.time_scale = random.Random(tick).choice(self.features.time_scales)
            if self.features.bulk == "replaced on every tick":
                busy.bulk, busy.revision = new_bulk(self.rng)[:200], busy.revision + 1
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
        has_long_values = features.long_values or features.bulk != "none"
        is_slow = features.budget < 10_000 or (features.slow_client and has_long_values)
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
            self.predictions.check_predicted(client, game)
            if client in self.founders and not self.has_lost_state:
                self.predictions.check_effects(client, game)
            assert client.game.time_scale == game.time_scale
        for key, given in self.turned.items():
            assert sum(turn for (by, _), turn in game.turns.items() if by == key) <= given
        check_calls(game, self.requests, self.clients, self.arguments)
        assert game.orders <= self.orders
        assert not self.sim.stats.violations
        for client in self.refused:
            # The host may have gone before it could answer.
            assert str(client.error) == "not you" or (client.error and game.host_migration)
            assert (client.view.all(tw.Entity), client.game.heard) == ([], [])
        self.predictions.note_agreement(game, self.sim.now)

    def change(self):
        """One change by the server, between two ticks."""
        features, rng, game = self.features, self.rng, self.sim.game
        things, players = game.world.all(tw.Entity), game.players
        if not (things and players):
            return
        thing, other, player = rng.choice(things), rng.choice(things), rng.choice(players)
        x, y = rng.uniform(0, SIZE), rng.uniform(0, SIZE)
        place = features.position.at(x, y)
        holder = rng.choice([thing, thing, game, player if features.player_fields else other])
        if features.riders and rng.random() < 0.3:
            with contextlib.suppress(tw.UsageError):  # That is for a cycle, or too long a chain.
                thing.attach(rng.choice([other, other, None]))
        match rng.randrange(20):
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
                thing.x, thing.cloaked = type(thing.x)(x), rng.random() < 0.3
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
                player.viewpoint = rng.choice([None, (x, y)])
            case 13:
                self.announce(thing, rng.choice([players, [player]]))
            case 14 | 15 | 16:
                change_data(holder, rng, things, scale=3000 if features.long_values else 40)
                self.revise(holder, thing)
            case 17 if features.bulk != "none":
                if not holder.bulk or features.bulk != "edited":
                    holder.bulk = new_bulk(rng)
                holder.bulk.insert(rng.randrange(len(holder.bulk)), 0)
                self.revise(holder, thing)
            case 18 | 19 if features.tiles != "none":
                at, side = int(x) * TILES // SIZE, rng.choice([1, 1, 5, 60])
                block = slice(at, at + side), slice(int(y) * TILES // SIZE, None, TILES // side)
                rng.choice([game.tiles, game.tiles.array])[block] = rng.randrange(1, 256)

    def revise(self, holder, thing):
        """What comes next is likely to meet a large value on its way."""
        holder.revision += 1
        game = self.sim.game
        if self.rng.random() < 0.4:
            self.announce(thing, game.players)
        if self.rng.random() < 0.15:
            thing.teleport(**self.features.position.at(self.rng.uniform(0, SIZE), thing.y))

    def announce(self, about, players):
        number = next(self.numbers)
        self.sim.game.announce(number, self.padding(), self.argument(number), about, players)

    def argument(self, number):
        value = draw(self.features.argument, self.rng, [], scale=3)
        self.arguments[number] = comparable(value)
        return value

    def padding(self):
        return self.rng.randbytes(self.rng.choice([0, 0, 3000 * self.features.long_values]))

    def call(self):
        client, ordered = self.rng.choice(list(self.clients)), self.rng.random() < 0.7
        number, ask = next(self.numbers), client.game.ask if ordered else client.game.ask_unordered
        id = self.rng.choice([0, *[thing.id for thing in client.view.all(tw.Entity)]])
        request = ask(number, self.padding(), self.argument(number), id)
        self.requests[client].append((number, ordered, request))
        self.unanswered[client].append((request, id))

    def cut_off(self):
        """An outage, perhaps long enough for the player to drop, but not to lose their seat."""
        client = self.rng.choice([each for each in self.clients if each.host is not each.player])
        link, seconds = self.links[client], self.rng.choice([0.3, 1.5, 2.5, 5])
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
        self.sim.run(0.3 * self.features.waits)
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
        self.sim.run(0.5 * self.features.waits)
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
        self.has_lost_state = True
        self.sim.freeze(host) if self.features.migration == "crash" else host.close()
        del self.clients[host]
        if self.features.migration == "crash":
            self.requests.pop(host, None)  # Nobody is left to be told a wrong answer.
        old = self.closing_game = self.sim.game
        for _ in range(600):
            self.call() if self.rng.random() < 0.1 else self.sim.run(TICK)
            if self.sim.game is not old and all(client.connected for client in self.clients):
                break
        self.closing_game = None
