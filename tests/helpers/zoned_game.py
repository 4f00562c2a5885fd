"""A world for the tests of zones. Its first borders are at x = 1000 and y = 1000."""

import enum

import tickwire as tw


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
    fire: bool = tw.press()


class Metal(enum.Enum):
    IRON = 1
    GOLD = 2


class Coin(tw.Entity):
    metal: Metal


class Post(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    health: int = 100
    armour: int = tw.field(default=1, audience="server")
    weather: int = 0
    label: str = ""

    @tw.rpc("all")
    def ring(self, by: "Hero"):
        self.game.heard.append(("ring", self.id, by.id))

    @tw.rpc("server")
    def paint(self, label: str):
        self.label = label


class Sheep(tw.Entity):
    """It paces across a border for ever."""

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    way: int = 1
    steps: int = 0

    def step(self, dt):
        self.steps += 1
        self.x += self.way * 150 * dt
        self.way = 1 if self.x < 950 else -1 if self.x > 1050 else self.way


class Arrow(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    life: int = 30

    def step(self, dt):
        self.x += 300 * dt
        self.life -= 1
        if self.life <= 0:
            self.world.despawn(self)


class Hero(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    shots: int = 0
    purse: list[Coin] = tw.field(audience="owner")
    notes: dict[str, list[float]] = tw.field(audience="server")
    home: Post | None = None

    def control(self, controls, dt):
        self.x += controls.dx * 100 * dt
        self.y += controls.dy * 100 * dt
        if controls.fire:
            self.shots += 1
            self.world.spawn(Arrow(x=self.x, y=self.y), owner=self.owner)
            self.twang()

    @tw.effect
    def twang(self):
        pass

    @tw.rpc("server")
    def strike(self, post: Post, harm: int) -> int:
        post.health -= harm - post.armour
        post.ring(self)
        if post.health <= 0:
            self.world.despawn(post)
        return post.health

    @tw.rpc("server")
    def count(self, number: int) -> int:
        self.notes.setdefault("counted", []).append(number)
        self.counted(number)
        return number

    @tw.rpc("owner")
    def counted(self, number: int):
        self.game.heard.append(number)


class Realm(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Hero, Coin, Post, Sheep, Arrow)
    interest = tw.Radius(200)
    zones = tw.Zones((0, 0, 2000, 2000), (2, 2), crowd=4, patience=2, checkpoint=1)

    starts: int = 0

    def __post_init__(self):
        self.heard = []

    def on_start(self):
        for n in range(20):
            self.world.spawn(Sheep(x=950 + 5 * n, y=900 + 10 * n))
        self.world.spawn(Post(x=1060, y=500))

    def on_join(self, player):
        hero = self.world.spawn(Hero(x=940, y=500), owner=player)
        hero.purse = [self.world.spawn(Coin(metal=Metal.GOLD), owner=player)]
        hero.notes = {"third": [1 / 3]}

    def step(self, dt):
        for post in self.world.all(Post):
            post.weather += 1

    @tw.rpc("server")
    def shout(self, number: int):
        self.hear(number)

    @tw.rpc("all")
    def hear(self, number: int):
        self.heard.append(("shout", number))


def own(client):
    return next((hero for hero in client.view.all(Hero) if hero.owner is client.player), None)


def pace(client):
    """To and fro across x = 1000."""
    if (hero := own(client)) and not 940 < hero.x < 1060:
        client.way = 1 if hero.x < 1000 else -1
    return Controls(dx=getattr(client, "way", 1))
