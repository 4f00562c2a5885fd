"""A game whose players have fields, and say hello."""

from typing import Annotated

import tickwire as tw


class Controls(tw.Input):
    cheer: bool = tw.press()


class Hero(tw.Entity):
    x: float = 500
    y: float = 500
    team: int = 0
    seen_team: int = 0
    pets: int = 0

    def control(self, controls, dt):
        self.seen_team, self.pets = self.owner.team, len(self.owner.owned(Pet))
        if controls.cheer:
            self.owner.score += 1
            self.world.spawn(Pet(x=self.x, y=self.y), owner=self.owner)


class Pet(tw.Entity):
    x: float = 0
    y: float = 0
    team: int = 0

    def step(self, dt):
        pass


class Member(tw.Player):
    name: str = ""
    team: int = 0
    score: int = 0
    badges: list[str]
    gold: int = tw.field(default=5, min=0, audience="owner")
    strikes: int = tw.field(audience="server")
    rival: "Member | None" = None
    hero: Hero | None = None

    def title(self):
        return f"{self.name} of {self.team}"


class Club(tw.Game):
    tick_rate = 30
    controls, entities = Controls, (Hero, Pet)
    player_class, hello_class = Member, Annotated[str, tw.field(max_length=600)]

    left: list[str]

    def on_join(self, player):
        if not player.hello:
            raise tw.Refused("give a name")
        player.name, player.team = player.hello, 1 + len(self.players) % 2
        player.hero = self.world.spawn(Hero(team=player.team), owner=player)

    def on_leave(self, player):
        self.left.append(player.name)

    @tw.rpc("server")
    def award(self, badge: str) -> str:
        self.caller.badges.append(badge)
        self.caller.gold += 10
        return self.caller.hello

    @tw.rpc("server")
    def invite(self, name: str):
        self.add_bot(hello=name)


def numbered(number):
    return f"Bot {number}"


NAMELESS = ""
