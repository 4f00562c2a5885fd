"""The rules. The server and every client run this file, so it draws nothing."""

import tickwire as tw

WIDTH, HEIGHT = 800, 600
SPEED, REACH = 240, 26


class Controls(tw.Input):
    """What a player sends, on every tick."""

    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
    dash: bool = tw.press()  # true for exactly one tick, however bad the network


class Runner(tw.Entity):
    """An attribute with an annotation is a field: the server sets it, and clients get it."""

    x: float = tw.field(min=0, max=WIDTH, step=0.1)
    y: float = tw.field(min=0, max=HEIGHT, step=0.1)
    score: int = 0
    boost: float = tw.field(audience="owner")

    def control(self, controls: Controls, dt: float) -> None:
        """Runs on the server, and ahead of it for the runner's owner, who so feels no lag."""
        self.boost = 1.0 if controls.dash and not self.boost else max(self.boost - 2 * dt, 0)
        step = SPEED * (1 + 2 * self.boost) * dt
        self.x = min(max(self.x + controls.dx * step, 0), WIDTH)
        self.y = min(max(self.y + controls.dy * step, 0), HEIGHT)


class Coin(tw.Entity):
    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)


class CoinRush(tw.Game):
    controls = Controls
    entities = (Runner, Coin)

    def on_start(self) -> None:
        for _ in range(8):
            self.drop_coin()

    def on_join(self, player: tw.Player) -> None:
        x = self.random.uniform(100, WIDTH - 100)
        self.world.spawn(Runner(x=x, y=HEIGHT / 2), owner=player)

    def step(self, dt: float) -> None:
        """Runs on the server alone, after everyone has moved."""
        for runner in self.world.all(Runner):
            for coin in self.world.all(Coin):
                if tw.math.hypot(runner.x - coin.x, runner.y - coin.y) < REACH:
                    runner.score += 1
                    self.world.despawn(coin)
                    self.drop_coin()

    def drop_coin(self) -> None:
        x, y = self.random.uniform(20, WIDTH - 20), self.random.uniform(20, HEIGHT - 20)
        self.world.spawn(Coin(x=x, y=y))
