"""The game that most tests play. It is also checked with mypy --strict."""

import tickwire as tw


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
    fire: bool = tw.press()


class Ship(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    heading: float = tw.angle()
    name: str = ""
    ammo: int = tw.field(default=30, audience="owner")
    shots: int = 0

    def control(self, controls: Controls, dt: float) -> None:
        self.x += controls.dx * 5 * dt
        self.y += controls.dy * 5 * dt
        self.shots += controls.fire


class Rock(tw.Entity):
    x: float = tw.field(step=0.01)
    speed: float = 0
    data: bytes = b""

    def step(self, dt: float) -> None:
        self.x += self.speed * dt


class Arena(tw.Game):
    tick_rate = 60
    send_rate = 30
    controls = Controls
    entities = (Ship, Rock)

    round: int = 1

    def __post_init__(self) -> None:
        self.heard: list[tuple[int, str]] = []
        self.comings: list[str] = []

    def on_join(self, player: tw.Player) -> None:
        self.comings.append(f"join {player.id}")
        self.world.spawn(Ship(x=0, y=0), owner=player)

    def on_leave(self, player: tw.Player) -> None:
        self.comings.append(f"leave {player.id}")

    @tw.rpc("server")
    def say(self, text: str) -> None:
        self.heard.append((self.caller.id, text))
        self.hear(self.caller.id, text)

    @tw.rpc("all")
    def hear(self, speaker: int, text: str) -> None:
        self.heard.append((speaker, text))
