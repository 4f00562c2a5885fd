import sys

import pygame
import tickwire as tw

class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)

class Blob(tw.Entity):
    x: float = 320
    y: float = 400
    size: int = 12
    def control(self, controls: Controls, dt: float) -> None:  # predicted, so it has no lag
        self.x, self.y = self.x + controls.dx * 200 * dt, self.y + controls.dy * 200 * dt

class Snack(tw.Game):
    controls, entities = Controls, (Blob,)
    food: tuple[int, int] = (320, 120)
    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Blob(), owner=player)
    def step(self, dt: float) -> None:  # on the server: whoever gets there first grows
        for blob in self.world.all(Blob):
            if tw.math.dist((blob.x, blob.y), self.food) < blob.size:
                blob.size += 4
                self.food = self.random.randrange(640), self.random.randrange(480)

if __name__ == "__main__":  # with an address it joins, and with none it hosts
    client = tw.connect(Snack, sys.argv[1]) if sys.argv[1:] else tw.host(Snack)
    screen, clock = pygame.display.set_mode((640, 480)), pygame.time.Clock()
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        k = pygame.key.get_pressed()
        client.update(Controls(dx=k[pygame.K_d] - k[pygame.K_a], dy=k[pygame.K_s] - k[pygame.K_w]))
        screen.fill("midnightblue")
        pygame.draw.circle(screen, "gold", client.game.food, 6)
        for blob in client.view.all(Blob):
            colour = "cyan" if blob.owner is client.player else "salmon"
            pygame.draw.circle(screen, colour, (blob.x, blob.y), blob.size)
        pygame.display.flip()
        clock.tick(60)
