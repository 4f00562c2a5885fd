"""Random games, each made from one combination of features.

To add a feature, give it a field in `Features`, use it here or in `script`, and teach `oracle` what
players should then see.
"""

import random
from dataclasses import dataclass

import tickwire as tw

RADIUS, MARGIN, SIZE, STEP = 100, 10, 400, 0.01
SPEED = 120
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

    @classmethod
    def draw(cls, seed):
        pick = random.Random(seed).choice
        migration = pick(["none", "none", "close", "crash"])
        return cls(
            interest=list(INTERESTS)[seed % len(INTERESTS)],
            teams_on_players=pick([False, False, True]) if migration == "none" else seed % 4 == 1,
            viewpoints=pick([False, False, True]),
            references=pick([False, True, True]),
            missiles=pick(["none", "spawner", "spawner", "nobody", "past"]),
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
        )


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()
    summon: bool = tw.press()


def make_game(features, after_tick):
    """`after_tick(game)` is called on the server at the end of each tick."""

    class Thing(tw.Entity):
        x: float = tw.field(step=STEP)
        y: float = tw.field(step=STEP)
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

    class Crate(Thing):
        send_rate = 5 if features.field_rates else None

    class Flag(Thing):
        interest = tw.Always()

    class Pet(Thing):
        persistent = features.persistent
        predicted_by = "nobody" if features.pets == "nobody" else "owner"

    class Missile(Thing):
        predicted_by = "nobody" if features.missiles == "nobody" else "owner"
        starts_in_past = features.missiles == "past"
        age: int = 0

        def step(self, dt):
            self.age += 1
            if self.age < 20:
                self.x += 4 * SPEED * dt
            elif self.team % 2:  # The others stay where they have landed.
                self.world.despawn(self)

    class Hero(Thing):
        persistent = features.persistent
        pet: Pet | None = None
        target: Thing | None = None

        def control(self, controls, dt):
            self.x = (self.x + controls.dx * SPEED * dt) % SIZE
            self.y = (self.y + controls.dy * SPEED * dt) % SIZE
            if controls.fire and features.missiles != "none":
                missile = self.make(types["Missile"])
                if features.references:
                    missile.link = self
                    self.links.append(missile)
                    self.scores[missile] = len(self.links)
            if controls.fire and features.rewinds:
                seen = self.world.as_seen_by(self.owner).all(Thing)
                self.target = next((each.link for each in seen if each.link), None)
                self.point_at(self.target)
            if controls.summon and features.pets != "none":
                if self.pet:
                    self.world.despawn(self.pet)
                self.pet = self.make(types["Pet"])
                self.pet.y += 50
            if controls.summon and features.long_values:
                self.notes.append("summoned")

        @tw.effect
        def point_at(self, other: Thing | None):
            pass

        def make(self, cls):
            made = cls(x=self.x, y=self.y, team=self.team, from_control=True, spawner=self.owner.id)
            made.link = self if features.references else None
            return self.world.spawn(made, owner=self.owner)

    types = {cls.__name__: cls for cls in (Crate, Flag, Pet, Missile, Hero)}
    if features.subclasses:
        typed = {"__annotations__": {"secret": int}}
        bodies = [{"secret": -1}, typed | {"secret": -2}, typed | {"secret": tw.field(default=-3)}]
        for number, (name, cls) in enumerate(types.items()):
            types[name] = type(f"Special{name}", (cls,), bodies[number % len(bodies)])

    class Member(tw.Player):
        name: str
        secret: int = tw.field(audience="owner")
        notes: list[str]
        link: Thing | None = None

    class TeamMember(Member):
        team: int = 1

    class Model(tw.Game):
        tick_rate, send_rate, send_budget = 30, features.send_rate, features.budget
        controls, entities = Controls, tuple(types.values())
        interest = INTERESTS[features.interest]()
        host_migration = features.migration != "none"
        connection_timeout = 4
        kinds = types
        if features.player_fields:
            player_class, hello_class = TeamMember if features.teams_on_players else Member, str

        links: list[Thing]
        notes: list[str]
        ran: list[int] = tw.field(audience="server")
        """The numbers of the clients' calls, as they took effect."""
        told: dict[int, list[int]] = tw.field(audience="server")
        """By player, the numbers of the calls that were made to them."""

        def __post_init__(self):
            self.heard = []

        def on_join(self, player):
            if not player.owned(Hero):
                self.world.spawn(types["Hero"](x=60 * player.id % SIZE, team=1), owner=player)
            if features.player_fields:
                player.name = player.hello
            if player.key == UNWELCOME.key:
                raise tw.Refused("not you")

        def step(self, dt):
            after_tick(self)

        @tw.rpc("server")
        def ask(self, number: int, padding: bytes) -> int:
            return self.answer(number, padding)

        @tw.rpc("server", ordered=False)
        def ask_unordered(self, number: int, padding: bytes) -> int:
            return self.answer(number, padding)

        def answer(self, number, padding):
            self.ran.append(number)
            self.announce(number, padding, None, self.players)
            return len(self.ran)

        def announce(self, number, padding, about, players):
            for player in players:
                self.told.setdefault(player.id, []).append(number)
            is_for_all = len(players) == len(self.players)
            (self.hear if is_for_all else self.hear.to(players))(number, padding, about)

        @tw.rpc("all")
        def hear(self, number: int, padding: bytes, about: Thing | None):
            self.heard.append(number)

    return Model
