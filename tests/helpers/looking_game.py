"""A game whose controls have a delta, a value that holds, and a press that needs its values."""

import tickwire as tw


class Hands(tw.Input):
    turn: float = tw.delta(min=-20, max=20, step=1 / 8)
    wheel: int = tw.delta(min=-1, max=1)
    weapon: int = tw.field(min=0, max=9, hold=True)
    dx: int = tw.field(min=-1, max=1)
    dig: bool = tw.press()
    tile: int = tw.field(min=0, max=999)


class Digger(tw.Entity):
    x: float = 940
    y: float = 500
    yaw: float = 0
    fastest: float = 0
    clicks: int = 0
    weapon: int = 0
    swaps: int = 0
    dug: list[tuple[int, int]]
    dug_at: float = 0

    def control(self, controls, dt):
        self.x += controls.dx * 100 * dt
        self.yaw += controls.turn
        self.fastest = max(self.fastest, abs(controls.turn))
        self.clicks += controls.wheel
        self.swaps += controls.weapon != self.weapon
        self.weapon = controls.weapon
        if controls.dig:
            self.dug.append((controls.tile, controls.weapon))
            self.dug_at = self.yaw


class Looking(tw.Game):
    tick_rate = 30
    controls, entities = Hands, (Digger,)

    def on_join(self, player):
        self.world.spawn(Digger(), owner=player)


def digger(game, client):
    return next(each for each in game.world.all(Digger) if each.owner.id == client.player.id)
