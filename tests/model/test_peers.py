"""Random small games between peers, through random outages, crashes and closes.

Each part has a `tag` that says which spawn it is of, and whoever names one also sends the tag that
they saw. The games write down what each command found, and the checks compare only that with what
the test itself sent, so they rest on nothing that the engine says about ids, turns or agreement.
"""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import product

import pytest
from random_values import annotation, comparable, draw, random_type
from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.types import Request

from .fields import FORMS, Position, random_data, with_logged_edits

TIMEOUT, GRACE = 1.5, 3
KEPT = TIMEOUT + GRACE
TURNS = 20
"""The sum of the deltas that each peer gives."""


@dataclass
class Tally:
    count: int = 0


@dataclass(frozen=True)
class Data:
    """The types of the units' fields, of a value in each input, and of one in a call."""

    position: Position
    fields: tuple
    input: object
    argument: object

    @classmethod
    def draw(cls, seed):
        rng = random.Random(seed)
        return cls(
            Position(FORMS[seed % len(FORMS)], rng.choice([None, 50])),
            random_data(rng, [1, 3], refers=False),
            random_type(rng, 2, is_fixed=True, refers=False),
            random_type(rng, 2, refers=False),
        )


def value_for(number, type):
    return draw(type, random.Random(number), [], scale=3)


def make_game(rng, data):
    Argument = annotation(data.argument)
    has_controls, lists_parts, names_unit = (rng.random() < 0.7 for _ in range(3))
    lifetime = rng.choice([8, 40])
    # Every peer runs everything, so this must make no difference.
    sharing = ["owner", "all", tw.Near(5)][FORMS.index(data.position.form) % 3]

    class Part(data.position.added_to(tw.Entity)):
        tag: int
        age: int
        unit: "Unit | None"

        def step(self, dt):
            self.age += 1
            if self.age > lifetime:
                self.world.despawn(self)

        @tw.rpc("server")
        def touch(self, call: int, tag: int):
            self.game.note(call, [self], [tag])

    class Controls(tw.Input):
        fire: bool = tw.press()
        order: bool = tw.press()
        aim: Part | None = None
        tag: int = 0
        dice: int = tw.field(min=0, max=255)
        value: annotation(data.input)
        turn: int = tw.delta(min=0, max=1)
        weapon: int = tw.field(min=0, max=1, hold=True)
        is_pressing: bool = False

    class Unit(data.position.added_to(with_logged_edits(data.fields, tw.Entity))):
        parts: list[Part]
        has_order: bool
        moves: int
        born: int
        age: int
        turned: int
        weapon: int
        shots: int

        def make(self, source):
            game = self.game
            tag = (game.tick * 10 + self.owner.id) * 100 + source * 10 + game.orders % 10
            part = Part(tag=tag, unit=self if names_unit else None)
            self.world.spawn(part, self.owner)
            part.x = self.x + 7
            part.attach(self)
            if source != 2:
                self.edit(tag)
            self.x += 3
            self.moves += 1
            game.made += 1
            game.marks[tag % 19, game.made % 19] += 1
            game.tallies[game.made % 4].count += 1
            game.by_source[source, self.owner.id] = (
                game.by_source.pop((source, self.owner.id), 0) + 1
            )
            if lists_parts:
                self.parts.append(part)

    class Driven(Unit):
        predicted_by = sharing

        def control(self, controls, dt):
            is_stripped = (controls.fire or controls.order) and not controls.is_pressing
            self.turned += controls.turn
            self.game.mistakes += is_stripped or controls.weapon < self.weapon or not dt
            self.game.mistakes += self.turned > TURNS
            self.has_order, self.weapon = controls.order, controls.weapon
            self.game.orders += controls.order
            if controls.fire:
                self.make(1)
                self.owner.shots += 1
                self.shots += 1
            if controls.aim and controls.aim.tag != controls.tag:
                self.game.mistakes += 1
            if controls.dice:
                sent = value_for(controls.dice, data.input)
                self.game.mistakes += comparable(controls.value) != comparable(sent)

    class Member(tw.Player):
        number: int
        shots: int
        calls: list[int]

    class Model(tw.Game):
        player_class, hello_class = Member, int
        tick_rate = rng.choice([10, 20])
        connection_timeout, grace_period = TIMEOUT, GRACE
        controls = Controls if has_controls else tw.Input
        entities = (Unit, Driven, Part) if has_controls else (Unit, Part)

        calls: list[int]
        left: list[int]
        orders: int
        mistakes: int
        made: int
        marks: tw.Grid[int] = tw.grid(19, 19)
        tallies: list[Tally] = tw.field(default_factory=lambda: [Tally()] * 4)
        by_source: dict[tuple[int, int], int]

        def __post_init__(self):
            self.heard = []

        def on_join(self, player):
            self.world.spawn(Driven() if has_controls else Unit(), player)
            player.number = player.hello

        def on_leave(self, player):
            self.left.append(player.id)

        def predicted_step(self, dt):
            for unit in self.world.all(Unit):
                unit.born, unit.age = unit.born or self.tick, unit.age + 1
                self.mistakes += unit.age != self.tick - unit.born + 1
                if self.random.random() < 0.02:
                    unit.make(2)

        def step(self, dt):
            if self.tick % 7 == 0:
                self.time_scale = 1
            for unit in self.world.all(Unit):
                unit.age += bool(unit.born and not dt)  # In a pause, predicted_step does not run.
                if unit.has_order or (self.tick + unit.owner.id) % 5 == 0:
                    unit.make(2)

        def note(self, call, parts, tags):
            self.calls.append(call)
            self.caller.calls.append(call)
            self.mistakes += sum(
                p is not None and p.tag != t for p, t in zip(parts, tags, strict=True)
            )
            self.echo(call)

        @tw.rpc("server")
        def build(self, call: int, value: Argument) -> Argument:
            self.mistakes += comparable(value) != comparable(value_for(call, data.argument))
            self.note(call, [], [])
            self.time_scale = (1, 0.5, 0)[call % 3]
            for unit in self.world.all(Unit):
                if unit.owner is self.caller:
                    unit.make(3 + call % 7)
            return value

        @tw.rpc("server")
        def pick(self, call: int, part: Part, tag: int):
            self.note(call, [part], [tag])

        @tw.rpc("server")
        def gather(self, call: int, piles: dict[int, list[Part | None]], tags: list[int]):
            self.note(call, piles[0], tags)

        @tw.rpc("all")
        def echo(self, call: int):
            self.heard.append(call)

    return Model, Part


@dataclass
class Call:
    peer: tw.Peer
    request: Request
    without_majority: bool = False
    """Whether its peer had been told, by the time of the answer, that the match may have split."""


class Trial:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.data = Data.draw(seed)
        print(f"seed {seed}: {self.data}")
        self.game, self.part = make_game(rng, self.data)
        mode, count = rng.choice(["rollback", "rollback", "lockstep"]), rng.randint(2, 4)
        rules = {
            "input_delay": rng.choice([0, 0.2]),
            "commit": mode == "lockstep" and seed % 3 == 0,
        }
        self.sim = Simulation(self.game, seed, mode=mode, players=count, **rules)
        self.links = [
            Link(rng.choice([0, 0.05, 0.2]), 0.005, rng.choice([0, 0.03])) for _ in range(count)
        ]
        self.turned = Counter()
        self.calls, self.waiting, self.crashed, self.is_calling = [], [], [], True
        self.peers = [
            self.sim.join(link, self.play, 30, hello=n) for n, link in enumerate(self.links)
        ]
        run_until(self.sim, lambda: all(peer.connected for peer in self.peers))

    def play(self, peer):
        self.waiting = [call for call in self.waiting if not self.has_answer(call)]
        if peer.error or not peer.player:
            return None
        rng, newest = self.rng, sorted(peer.view.all(self.part), key=lambda part: part.age)[:3]
        part = rng.choice(newest) if newest else None
        if self.is_calling and rng.random() < 0.15:
            self.calls.append(Call(peer, self.command(peer, len(self.calls), part, newest)))
            self.waiting.append(self.calls[-1])
        if self.game.controls is tw.Input:
            return None
        fire, order = rng.random() < 0.1, rng.random() < 0.1
        tag, dice = part.tag if part else 0, peer.stats.frames // 8 % 256
        value = value_for(dice, self.data.input)
        controls = self.game.controls(aim=part, tag=tag, dice=dice, value=value, weapon=1)
        controls.fire, controls.order, controls.is_pressing = fire, order, fire or order
        controls.turn = int(fire and self.turned[peer] < TURNS)
        self.turned[peer] += controls.turn
        return controls

    def command(self, peer, call, part, parts):
        if part is None or call % 4 == 0:
            return peer.game.build(call, value_for(call, self.data.argument))
        if call % 4 == 1:
            return peer.game.gather(call, {0: parts}, [each.tag for each in parts])
        if part.owner is peer.player:
            return part.touch(call, part.tag)
        return peer.game.pick(call, part, part.tag)

    def has_answer(self, call):
        call.without_majority = not call.peer.has_majority
        return call.request.status != "pending"

    def running(self):
        return [peer for peer in self.peers if not peer.error and peer not in self.crashed]

    def outage(self, seconds):
        """Only the first peer changes its address, since two who both do cannot find each other."""
        rng, running = self.rng, self.running()
        peer = rng.choice(running)
        link, kind = self.links[self.peers.index(peer)], rng.randrange(6)
        if kind < 3:
            way = (link, link.up, link.down)[kind]
            usual, way.loss = way.loss, 1
            self.sim.run(seconds)
            way.loss = usual
            if peer is self.peers[0] and rng.random() < 0.5:
                link.rebind()
            return
        if kind == 3:
            self.sim.freeze(peer, seconds)
        else:
            rng.shuffle(running)
            for pair in product(running[:2], running[2:]) if kind == 4 else [running[:2]]:
                if len(pair) == 2:
                    self.sim.separate(*pair, seconds)
        self.sim.run(seconds)

    def run_short_outages(self):
        for _ in range(2):
            self.outage(self.rng.uniform(0.2, KEPT - 0.2))
            self.sim.run(6)

    def run_anything(self):
        rng = self.rng
        for _ in range(rng.randint(2, 4)):
            if not (running := self.running()):
                break
            what, peer = rng.random(), rng.choice(running)
            if what < 0.7:
                self.outage(rng.uniform(0.2, 2 * KEPT))
            elif what < 0.85:
                peer.close()
            else:
                self.sim.freeze(peer)
                self.crashed.append(peer)
            self.sim.run(rng.choice([0, 0.1, 0.4, 1, 3]))

    def check(self):
        self.is_calling = False
        self.sim.run(3 * KEPT)
        survivors = self.running()
        before = [peer.confirmed_tick for peer in survivors]
        self.sim.run(1)
        for peer, tick in zip(survivors, before, strict=True):
            assert peer.connected
            assert peer.confirmed_tick > tick, "the match hangs"
            assert [each.id for each in peer.game.players] == sorted(s.player.id for s in survivors)
            assert peer.game.heard == peer.game.calls == survivors[0].game.calls
            assert peer.game.mistakes == 0
            for game in (peer.game, peer.simulated):
                counts = (
                    game.marks.array.flat,
                    game.by_source.values(),
                    [t.count for t in game.tallies],
                )
                assert list(map(sum, counts)) == [game.made] * 3
            for player in peer.game.players:
                mine = [n for n in peer.game.calls if self.calls[n].peer.player.id == player.id]
                assert self.peers[player.number].player.id == player.id
                assert player.calls == mine
                assert player.shots == sum(getattr(e, "shots", 0) for e in player.owned(tw.Entity))
            self.check_units(peer)
        last = min(before, default=0)
        assert len({peer.checksums[last] for peer in survivors}) <= 1
        runs = Counter(survivors[0].game.calls if survivors else ())
        assert max(runs.values(), default=1) == 1
        for number, call in enumerate(self.calls):
            status = call.request.status
            assert status != "pending" or call.peer in self.crashed
            if call.peer in survivors:
                assert runs[number] == (status == "confirmed")
                assert status == "confirmed" or "has gone" in call.request.reason
            elif status == "confirmed" and survivors and not call.without_majority:
                assert runs[number] == 1
            if status == "confirmed" and number % 4 == 0:
                sent = value_for(number, self.data.argument)
                assert comparable(call.request.result) == comparable(sent)

    def check_units(self, peer):
        for world in (peer.view, peer.simulated.world):
            for unit in world.all(self.game.entities[0]):
                unit.check_edits()
        for part in [*peer.view.all(self.part), *peer.simulated.world.all(self.part)]:
            gap = part.x - part.attached_to.x
            assert gap % (self.data.position.wrap or 1 << 30) == pytest.approx(7)
        for unit in peer.simulated.world.all(self.game.entities[0]):
            assert unit.x == 3 * unit.moves % (self.data.position.wrap or 1 << 30)


SEEDS = [n if n in (1, 3, 124) else pytest.param(n, marks=pytest.mark.soak) for n in range(300)]


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_outages_shorter_than_a_seat_is_kept_lose_no_player_and_no_call(seed):
    trial = Trial(seed)
    trial.run_short_outages()
    trial.check()
    assert [(peer.error, peer.has_majority) for peer in trial.peers] == [(None, True)] * len(
        trial.peers
    )
    assert trial.peers[0].game.left == []
    assert len(trial.peers[0].game.calls) > 20


@pytest.mark.parametrize("seed", SEEDS[1::2])
def test_whatever_fails_those_with_no_error_agree_and_each_confirmed_call_ran_once(seed):
    trial = Trial(seed)
    trial.run_anything()
    trial.check()
