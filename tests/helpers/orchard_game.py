"""A game with long lists and dicts. Stored replays were recorded with it, so it must not change."""

import tickwire as tw


class Tree(tw.Entity):
    x: int
    rings: list[float] = tw.field(step=0.25)


class Orchard(tw.Game):
    tick_rate = send_rate = 5
    entities = (Tree,)

    rows: list[list[int]]
    prices: dict[str, list[float]]
    trees: list[Tree]

    def on_start(self):
        self.rows = [list(range(100)) for _ in range(3)]
        self.trees = [self.world.spawn(Tree(rings=[100.0] * 70))]

    def step(self, dt):
        tick = self.tick
        self.rows[tick % 3][tick % 100] = tick
        self.prices[f"kind {tick % 9}"] = [*self.prices.pop(f"kind {tick % 9}", []), tick / 7]
        self.trees[0].rings[tick % 70] += tick / 3
        if tick % 20 == 0:
            self.trees.append(self.world.spawn(Tree(x=tick, rings=[1.1] * 20)))
