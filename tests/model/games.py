"""Random games, each made from one combination of features.

To add a feature, give it a field in `Features`, use it here or in `script`, and teach `oracle` what
players should then see.
"""

import asyncio
import contextlib
import random
from collections import Counter
from dataclasses import dataclass

from random_values import annotation, comparable, has_floats, random_type

import tickwire as tw

from .fields import FORMS, Position, change_a_field, random_data, with_fields

RADIUS, MARGIN, SIZE = 100, 10, 400
SPEED, NEAR = 120, 70
SHARING = {"none": "owner", "all": "all", "near": tw.Near(NEAR)}
TILES, CELL = 200, 2
UNWELCOME = tw.Identity(bytes(range(32)))
INTERESTS = {
    "none": lambda: None,
    "radius": lambda: tw.Radius(RADIUS, MARGIN),
    "group": lambda: tw.Group("team"),
    "radius or group": lambda: tw.Radius(RADIUS, MARGIN) | tw.Group("team"),
    "radius and group": lambda: tw.Radius(RADIUS, MARGIN) & tw.Group("team"),
    "radius and rule": lambda: tw.Radius(RADIUS, MARGIN) & tw.Rule(lambda _, e: not e.cloaked),
}


@dataclass(frozen=True)
class Features:
    interest: str
    within: bool
    """Whether "radius and group" is given as `within`, which makes each team a level."""
    teams_on_players: bool
    """Whether groups come from `player.team`, and not from the player's entities."""
    viewpoints: bool
    references: bool
    missiles: str
    """Who predicts what a hero fires."""
    pets: str
    """The same for a hero's pet, which has no `step`."""
    subclasses: bool
    """Whether the listed types are subclasses that give fields new defaults."""
    owner_changes: bool
    send_rate: int
    field_rates: bool
    budget: int
    long_values: bool
    outages: bool
    reconnects: bool
    migration: str
    link: str
    slow_client: bool
    refusals: bool
    rewinds: bool
    post_init: bool
    """Whether entities have a `__post_init__`, which on a copy also tries to change the world."""
    player_fields: bool
    """Whether there is a `player_class`, whose `team` is a field, and a hello."""
    persistent: bool
    """Whether heroes and pets are, in which case players also log out and come back."""
    restart: str
    """How the server ends, before another goes on from its save."""
    position: Position
    data: tuple
    """The types of the fields `f0`, `f1` and so on, which things, players and the game all have."""
    argument: object
    """The type of a value that each call takes, passes on to the clients, and returns."""
    order: object
    """The type of a value in the controls."""
    bulk: str
    """What is done to a list that is too long for a snapshot."""
    tiles: str
    """Whether the game has a grid, in which heroes dig, and whether that has a `cell`."""
    riders: bool
    """Whether things are attached to one another, by the server and by heroes' `control`."""
    recoils: bool
    """Whether the game has a `predicted_step`, which kicks back a hero who has fired."""
    time_scales: tuple
    """Those that the server picks from. A check may find the game paused."""
    shared: str
    """Who else predicts heroes, crates and flags: nobody, all, or those who are near."""
    switches: bool
    """Whether clients turn prediction off and on as they play."""
    waits: bool
    """Whether the hooks and the unordered call are async, and wait before they do anything."""

    @classmethod
    def draw(cls, seed):
        pick = (rng := random.Random(seed)).choice
        migration = pick(["none", "none", "close", "crash"])
        return cls(
            interest=list(INTERESTS)[seed % len(INTERESTS)],
            recoils=seed % 3 == 1,
            within=seed % (2 * len(INTERESTS)) == 4,
            teams_on_players=pick([False, False, True]) if migration == "none" else seed % 4 == 1,
            viewpoints=pick([False, False, True]),
            references=pick([False, True, True]),
            missiles=pick(["none", "spawner", "owner", "nobody", "past"]),
            pets=pick(["none", "owner", "nobody"]),
            subclasses=pick([False, True]),
            owner_changes=pick([False, True]),
            send_rate=pick([30, 30, 15, 10]),
            field_rates=pick([False, True]),
            budget=pick([1_000_000, 1_000_000, 4000]),
            long_values=pick([False, True]),
            outages=pick([False, True]),
            reconnects=pick([False, True]),
            migration=migration,
            link=pick(["perfect", "typical", "bad", "awful"]),
            slow_client=pick([False, False, True]),
            refusals=pick([False, True]),
            rewinds=pick([False, True]),
            post_init=pick([False, True]),
            player_fields=pick([False, True]),
            persistent=pick([False, True]),
            restart=pick(["none", "none", "stop", "kill"]) if migration == "none" else "none",
            position=Position(pick(["floats", *FORMS]), pick([None, SIZE])),
            data=random_data(rng, [0, 1, 3]),
            argument=random_type(rng, 2, refers=False),
            order=random_type(rng, 2, is_fixed=True, refers=False),
            bulk=pick(["none", "none", "edited", "replaced", "replaced on every tick"]),
            tiles=pick(["none", "none", "whole", "by area"]),
            riders=seed % 5 < 2,
            time_scales=pick([(1,), (0, 1, 1), (0, 0.3, 1, 1.5)]),
            shared=pick(["none", "none", "all", "near", "near"]),
            switches=pick([False, False, True]),
            waits=seed % 4 > 1,
        )

    def is_shared(self, thing):
        return self.shared != "none" and type(thing).__name__.endswith(("Hero", "Crate", "Flag"))

    def has_rates(self, thing):
        return self.field_rates and type(thing).__name__.endswith("Crate")


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()
    summon: bool = tw.press()
    dice: int = tw.field(min=0, max=255)
    """If it is not 0, the seed of an edit that the hero makes."""
    turn: int = tw.delta(min=0, max=2)
    weapon: int = tw.field(min=0, max=1, hold=True)
    """Clients always give 1."""
    is_pressing: bool = False
    """Clients give it on the frames that have a press."""
    clock: int = 0
    """The time at which it was given, in half seconds. It changes even when all is still."""
    whisper: int = tw.field(audience="owner")
    """Clients always give 1."""


def with_data(features, base):
    class Data(with_fields(features.data, base)):
        bulk: list[int]
        revision: int
        """The server raises it whenever it changes `bulk` or the random fields."""
        edits: int
        """Predicted code raises it whenever it does."""

    return Data


def new_bulk(rng):
    return [rng.randrange(1 << 30) for _ in range(rng.choice([100, 200, 600]))]


def change_data(holder, rng, things, scale):
    change_a_field(holder, rng, things, scale)
    if holder.bulk:
        holder.bulk[rng.randrange(len(holder.bulk))] = rng.randrange(1 << 30)


def make_game(features, after_tick):
    """`after_tick(game)` is called on the server at the end of each tick."""
    Argument, Order = annotation(features.argument), annotation(features.order)

    @dataclass
    class Answer:
        count: int
        value: Argument
        revision: int
        tick: int

    class OrderControls(Controls):
        order: Order

    class Thing(features.position.added_to(with_data(features, tw.Entity))):
        team: int = tw.field(min=0, max=9)
        cloaked: bool = False
        stamp: int = tw.field(rate=3 if features.field_rates else None)
        secret: int = tw.field(audience="owner")
        notes: list[str]
        link: "Thing | None" = None
        links: "list[Thing]"
        scores: "dict[Thing, int]"
        # These two are what the oracle knows of how it was spawned.
        from_control: bool = tw.field(audience="server")
        spawner: int = tw.field(audience="server")

        if features.post_init:

            def __post_init__(self):
                self.set_ups = getattr(self, "set_ups", 0) + 1
                if self.id:
                    self.stamp, self.links = -99, []
                    self.notes.append("set up")
                    self.world.despawn(self)
                    if self.link:
                        self.link.notes.append("set up")

        def __repr__(self):
            place = f"at ({self.x:.0f}, {self.y:.0f})"
            return f"<{type(self).__name__} {self.id} of {self.owner} {place}, team {self.team}>"

    class Shared(Thing):
        if features.shared != "none":
            predicted_by = SHARING[features.shared]

    class Crate(Shared):
        send_rate = 5 if features.field_rates else None

    class Flag(Shared):
        interest = tw.Always()
        waves: int = 3

        def step(self, dt):
            if self.waves and self.game.tick % 5 == 0:
                self.waves -= 1
                self.game.count_effect("wave")

    class Pet(Thing):
        persistent = features.persistent
        predicted_by = "nobody" if features.pets == "nobody" else "owner"

    class Missile(Thing):
        if features.missiles in ("nobody", "owner"):
            predicted_by = features.missiles
        starts_in_past = features.missiles == "past"
        age: int = 0

        def step(self, dt):
            self.age += 1
            if self.age < 20:
                self.x += round(4 * SPEED * dt)
            elif self.team % 2:  # The others stay where they have landed.
                self.world.despawn(self)

    class Hero(Shared):
        persistent = features.persistent
        pet: Pet | None = None
        recoil: int = 0
        target: Thing | None = None
        order: Order = tw.field(glide=False) if has_floats(features.order) else tw.field()

        def control(self, controls, dt):
            self.x = (self.x + round(controls.dx * SPEED * dt)) % SIZE
            self.y = (self.y + round(controls.dy * SPEED * dt)) % SIZE
            if features.shared != "none" and (controls.dx or controls.dy):
                self.push()
            if controls.fire or (controls.dy < 0 and self.game.tick % 4 == 0):
                self.game.count_effect("shout")
            if controls.fire and features.missiles != "none":
                missile = self.make(types["Missile"])
                if features.references:
                    missile.link = self
                    self.links.append(missile)
                    self.scores[missile] = len(self.links)
            if controls.fire and features.recoils:
                self.recoil = 3
            if controls.fire and features.rewinds:
                seen = self.world.as_seen_by(self.owner).all(Thing)
                self.target = next((each.link for each in seen if each.link), None)
                self.point_at(self.target)
            if controls.summon and features.pets != "none":
                if self.pet:
                    self.world.despawn(self.pet)
                self.pet = self.make(types["Pet"])
                self.pet.y += 50
            if controls.summon and features.riders:
                flags = self.world.as_seen_by(self.owner).all(types["Flag"])
                with contextlib.suppress(tw.UsageError):  # The hero may be carrying the flag.
                    self.attach(flags[0] if flags and self.attached_to is None else None)
                if self.pet:
                    with contextlib.suppress(tw.UsageError):
                        self.pet.attach(self)
            if controls.summon and features.long_values:
                self.notes.append("summoned")
            if controls.dice:
                self.edits, self.order = self.edits + 1, controls.order
                change_data(self, random.Random(controls.dice), [self], scale=3)
            if controls.dice and features.tiles != "none":
                self.game.tiles[int(self.x // CELL), int(self.y // CELL)] = controls.dice
            if self.world.is_authority:
                self.game.orders.add(comparable(controls.order))
                self.game.note_controls(self.owner, controls)

        def push(self):
            for crate in self.world.all(Crate):
                if abs(crate.x - self.x) + abs(crate.y - self.y) < NEAR / 2:
                    crate.y = (crate.y + 1) % SIZE
                    if crate.cloaked:
                        self.world.despawn(crate)

        @tw.effect
        def point_at(self, other: Thing | None):
            pass

        def make(self, cls):
            place = features.position.at(self.x, self.y)
            made = cls(**place, team=self.team, from_control=True, spawner=self.owner.id)
            made.link = self if features.references else None
            return self.world.spawn(made, owner=self.owner)

    types = {cls.__name__: cls for cls in (Crate, Flag, Pet, Missile, Hero)}
    if features.subclasses:
        typed = {"__annotations__": {"secret": int}}
        bodies = [{"secret": -1}, typed | {"secret": -2}, typed | {"secret": tw.field(default=-3)}]
        for number, (name, cls) in enumerate(types.items()):
            types[name] = type(f"Special{name}", (cls,), bodies[number % len(bodies)])

    class Member(with_data(features, tw.Player)):
        name: str
        secret: int = tw.field(audience="owner")
        notes: list[str]
        link: Thing | None = None

    class TeamMember(Member):
        team: int = 1

    class Model(with_data(features, tw.Game)):
        tick_rate, send_rate, send_budget = 30, features.send_rate, features.budget
        controls, entities = OrderControls, tuple(types.values())
        interest = INTERESTS[features.interest]()
        if features.within:
            interest = tw.Radius(RADIUS, MARGIN, within="team")
        host_migration = features.migration != "none"
        connection_timeout = 4
        kinds = types
        if features.player_fields:
            player_class, hello_class = TeamMember if features.teams_on_players else Member, str

        links: list[Thing]
        notes: list[str]
        ran: list[int] = tw.field(audience="server")
        """The numbers of the clients' calls, as they took effect."""
        armed: set[int] = tw.field(audience="server")
        """The players whose weapon has come."""
        told: dict[int, list[int]] = tw.field(audience="server")
        """By player, the numbers of the calls that were made to them."""
        if features.tiles != "none":
            cell = CELL if features.tiles == "by area" else None
            tiles: tw.Grid[int] = tw.grid(TILES, TILES, max=255, cell=cell)

        def __post_init__(self):
            self.heard, self.orders = [], set()
            self.effects = Counter()
            """By name, how many effects the server has raised."""
            self.turns = {}
            """By a player's key and a tick, the delta that was used."""
            self.arguments = {}
            """By the number of a call, the value that it came with."""
            self.too_soon = []
            """The calls that ran on this client before the changes that they followed."""

        def on_start(self):
            if features.tiles != "none":  # No cell is ever 0, so a client's 0 was never sent.
                self.tiles.array[:] = [[1 + y // 7] for y in range(TILES)]

        def note_controls(self, player, controls):
            self.turns[player.key, self.tick] = controls.turn
            assert controls.is_pressing or not (controls.fire or controls.summon)
            assert controls.weapon or player.id not in self.armed
            if controls.weapon:
                self.armed.add(player.id)

        def count_effect(self, name):
            getattr(self, name)()
            self.effects[name] += self.world.is_authority

        @tw.effect
        def wave(self):
            pass

        @tw.effect
        def shout(self):
            pass

        def on_join(self, player):
            self.armed.discard(player.id)
            if not player.owned(Hero):
                place = features.position.at(60 * player.id % SIZE, 0)
                self.world.spawn(types["Hero"](**place, team=1), owner=player)
            if features.player_fields:
                player.name = player.hello
            if player.key == UNWELCOME.key:
                raise tw.Refused("not you")

        if features.recoils:

            def predicted_step(self, dt):
                for hero in self.world.all(Hero):
                    if hero.recoil:
                        hero.x, hero.recoil = (hero.x - hero.recoil) % SIZE, hero.recoil - 1

        def step(self, dt):
            after_tick(self)

        @tw.rpc("server")
        def ask(self, number: int, padding: bytes, value: Argument, id: int) -> Answer:
            return self.answer(number, padding, value, id)

        @tw.rpc("server", ordered=False)
        def ask_unordered(self, number: int, padding: bytes, value: Argument, id: int) -> Answer:
            return self.answer(number, padding, value, id)

        def answer(self, number, padding, value, id):
            """The answer does not name the thing that it changes, but must wait for it."""
            self.ran.append(number)
            thing = self.world.get(id)
            if thing is not None:
                is_new = features.bulk.startswith("replaced") and number % 4 == 0
                thing.bulk = new_bulk(random.Random(number)) if is_new else [*thing.bulk, number]
                thing.revision += 1
            self.announce(number, padding, value, None, self.players)
            return Answer(len(self.ran), value, 0 if thing is None else thing.revision, self.tick)

        def announce(self, number, padding, value, about, players):
            for player in players:
                self.told.setdefault(player.id, []).append(number)
            hear = self.hear if len(players) == len(self.players) else self.hear.to(players)
            revisions = self.revision, 0 if about is None else about.revision
            hear(number, padding, value, about, revisions)

        @tw.rpc("all")
        def hear(
            self,
            number: int,
            padding: bytes,
            value: Argument,
            about: Thing | None,
            revisions: tuple[int, int],
        ):
            self.heard.append(number)
            self.arguments[number] = comparable(value)
            if about is not None and features.interest != "none":
                # One that was hidden as the call went out has the last state that could be seen.
                about = self.world.get(about.id)
            for holder, revision in zip((self, about), revisions, strict=True):
                is_due = holder is not None and not features.has_rates(holder)
                if is_due and holder.revision < revision:
                    self.too_soon.append((number, repr(holder), holder.revision, revision))

    class WaitingModel(Model):
        async def on_start(self):
            await asyncio.sleep(0.1)
            super().on_start()

        async def on_join(self, player):
            await asyncio.sleep(0.1 * (player.id % 4))
            super().on_join(player)

        async def on_leave(self, player):
            await asyncio.sleep(0.2)

        async def ask_unordered(self, number, padding, value, id):
            caller = self.caller
            await asyncio.sleep(number % 5 / 20)
            assert self.caller is caller
            return self.answer(number, padding, value, id)

    return WaitingModel if features.waits else Model
