"""Draws the field, and turns the mouse into orders."""

import pygame

import tickwire as tw
from tickwire.demos.shell import HEIGHT, WHITE, WIDTH, Shell, colour_of, dim
from tickwire.demos.skirmish.game import BASE_HEALTH, BASE_RADIUS, Base, Skirmish, Unit

_FIELD, _FIGHT = (22, 30, 28), (255, 230, 150)


class Window(Shell[Skirmish]):
    help = "drag select    space select all    right button march    Enter chat"
    _dragged_from: tuple[int, int] | None = None
    _order: tuple[tuple[int, int], float] = ((0, 0), 0)
    """Where the last order to march was given, and for how much longer that is marked."""

    def _box(self) -> pygame.Rect:
        (x1, y1), (x2, y2) = self._dragged_from or (0, 0), pygame.mouse.get_pos()
        box = pygame.Rect(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1))
        return box.inflate(8, 8).clip(0, 0, WIDTH, HEIGHT)

    def controls(self, dx: float, dy: float, pressed: set[str]) -> tw.Input:
        game, (x, y) = self.client.game, pygame.mouse.get_pos()
        if "left" in pressed:
            self._dragged_from = x, y
        elif self._dragged_from and not pygame.mouse.get_pressed()[0]:
            game.select(*self._box().topleft, *self._box().bottomright)
            self._dragged_from = None
        if "space" in pressed:
            game.select(0, 0, WIDTH, HEIGHT)
        if "right" in pressed:
            game.march(min(max(x, 0), WIDTH), min(max(y, 0), HEIGHT))
            self._order = (x, y), 0.4  # shown at once, which hides the input delay
        return tw.Input()

    def draw(self, dt: float) -> None:
        client, screen = self.client, self.screen
        screen.fill(_FIELD)
        colours = {player.id: colour_of(player) for player in client.game.players}
        for base in client.view.all(Base):
            at, colour = (base.x, base.y), colour_of(base.owner)
            self.circle(dim(colour, 0.35), at, BASE_RADIUS)
            self.circle(colour, at, BASE_RADIUS * max(base.health, 0) / BASE_HEALTH)
        me, units = client.player.id if client.player else 0, client.view.all(Unit)
        for unit in units:
            x, y = unit.x, unit.y
            if unit.selected and unit.team == me:
                screen.fill(WHITE, (x - 3, y - 3, 7, 7))
            flashes = unit.fighting and (unit.id + client.game.tick) % 6 == 0
            colour = _FIGHT if flashes else colours.get(unit.team, WHITE)
            screen.fill(dim(colour, 0.45 + 0.55 * unit.health), (x - 2, y - 2, 5, 5))
        if self._dragged_from:
            pygame.draw.rect(screen, WHITE, self._box(), 1)
        place, left = self._order = self._order[0], self._order[1] - dt
        if left > 0:
            self.circle(WHITE, place, 4 + 50 * left, 2)
        status = f"{len(units):,} units" if colours else "Connecting"
        self.write(status, 28, WHITE, bottomright=(WIDTH - 16, HEIGHT - 10))
        self.draw_scores()
