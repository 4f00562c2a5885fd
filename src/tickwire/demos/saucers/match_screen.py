"""The window before a match and after it. It goes on drawing while the backend is asked."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pygame

from tickwire.backend import Call
from tickwire.demos.saucers.art import CORE, Painter
from tickwire.demos.saucers.online import REPORT_DELAY, Row
from tickwire.demos.shell import GREY, HEIGHT, WHITE, WIDTH, open_window, write

T = TypeVar("T")


class Window:
    """Shows the wait for a match, and the leaderboard after it, in a window."""

    def __init__(self, seconds: float | None) -> None:
        """The leaderboard stays for so long, or until the window is closed."""
        self._seconds = math.inf if seconds is None else seconds + REPORT_DELAY

    def wait(self, words: str, call: Call[T]) -> T:
        for elapsed in self._frames():
            if call.done:
                return call.result()
            write(self._screen, words, 54, WHITE, center=(WIDTH / 2, 170))
            write(self._screen, f"{elapsed:.0f} s", 28, GREY, center=(WIDTH / 2, 220))
        raise KeyboardInterrupt

    def show(self, words: str, rows: Callable[[], list[Row]]) -> None:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(time.sleep, REPORT_DELAY)
            asked = pool.submit(rows)
            for elapsed in self._frames():
                if elapsed > self._seconds:
                    break
                write(self._screen, words, 54, WHITE, center=(WIDTH / 2, 110))
                shown = asked.result() if asked.done() else []
                for at, (rank, name, score, is_mine) in enumerate(shown):
                    y, colour = 190 + 40 * at, CORE if is_mine else WHITE
                    write(self._screen, rank, 34, colour, topright=(400, y))
                    write(self._screen, name, 34, colour, topleft=(430, y))
                    write(self._screen, score, 34, colour, topright=(920, y))
        pygame.display.quit()

    def _frames(self) -> Iterator[float]:
        self._screen = open_window("Saucers")
        painter, clock, began = Painter(self._screen), pygame.time.Clock(), time.monotonic()
        while not any(map(_is_quit, pygame.event.get())):
            painter.draw_space(clock.tick(60) / 1000)
            write(self._screen, "Escape quits", 20, GREY, midbottom=(WIDTH / 2, HEIGHT - 6))
            yield time.monotonic() - began
            pygame.display.flip()


def _is_quit(event: pygame.Event) -> bool:
    is_escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
    return is_escape or event.type == pygame.QUIT
