"""The window. Arrow keys move, and space dashes."""

import pygame
from game import HEIGHT, WIDTH, Coin, CoinRush, Controls, Runner
from start import host_or_join

import tickwire as tw


def play(client: tw.Client[CoinRush]) -> None:
    pygame.init()
    pygame.display.set_caption("Coin Rush")
    screen, clock = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.time.Clock()
    font = pygame.font.Font(None, 24)
    while True:
        dash = False
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                return
            dash |= event.type == pygame.KEYDOWN and event.key == pygame.K_SPACE
        keys = pygame.key.get_pressed()
        dx = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT]
        dy = keys[pygame.K_DOWN] - keys[pygame.K_UP]
        client.update(Controls(dx=dx, dy=dy, dash=dash))

        screen.fill((24, 30, 48))
        for coin in client.view.all(Coin):
            pygame.draw.circle(screen, "gold", (coin.x, coin.y), 8)
        for runner in client.view.all(Runner):
            colour = "turquoise" if runner.owner is client.player else "salmon"
            pygame.draw.circle(screen, colour, (runner.x, runner.y), 18)
            score = font.render(str(runner.score), True, "black")
            screen.blit(score, score.get_rect(center=(runner.x, runner.y)))
        tw.draw_net_graph(client, screen)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    try:
        with host_or_join() as client:
            play(client)
    except tw.Disconnected as error:
        raise SystemExit(f"Disconnected: {error}") from None
