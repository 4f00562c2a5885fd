"""The window. Arrow keys move, and space dashes."""

import arcade
from arcade import color, key
from game import HEIGHT, WIDTH, Coin, CoinRush, Controls, Runner
from start import host_or_join

import tickwire as tw


class Window(arcade.Window):
    def __init__(self, client: tw.Client[CoinRush]) -> None:
        super().__init__(WIDTH, HEIGHT, "Coin Rush")
        self.client, self.background_color = client, (24, 30, 48)
        self.held: set[int] = set()
        self.dash = False
        self.score = arcade.Text("", 0, 0, color.BLACK, anchor_x="center", anchor_y="center")

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        self.held.add(symbol)
        self.dash |= symbol == key.SPACE

    def on_key_release(self, symbol: int, modifiers: int) -> None:
        self.held.discard(symbol)

    def on_update(self, delta_time: float) -> None:
        dx = (key.RIGHT in self.held) - (key.LEFT in self.held)
        dy = (key.UP in self.held) - (key.DOWN in self.held)
        self.client.update(Controls(dx=dx, dy=dy, dash=self.dash))
        self.dash = False

    def on_draw(self) -> None:
        self.clear()
        for coin in self.client.view.all(Coin):
            arcade.draw_circle_filled(coin.x, coin.y, 8, color.GOLD)
        for runner in self.client.view.all(Runner):
            colour = color.TURQUOISE if runner.owner is self.client.player else color.SALMON
            arcade.draw_circle_filled(runner.x, runner.y, 18, colour)
            self.score.text, self.score.position = str(runner.score), (runner.x, runner.y)
            self.score.draw()
        tw.draw_net_graph(self.client, self)


if __name__ == "__main__":
    try:
        with host_or_join() as client:
            Window(client).run()
    except tw.Disconnected as error:
        raise SystemExit(f"Disconnected: {error}") from None
