"""Playing through a backend: find a match, play it, and see the leaderboard."""

import time
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import tickwire as tw
from tickwire.backend import Backend, Call
from tickwire.demos.saucers.ranked import NAME

T = TypeVar("T")

Row = tuple[str, str, str, bool]
"""A rank, a name, a score, and whether it is the player's own."""
REPORT_DELAY = 1.0


class MatchScreen(Protocol):
    """What the player sees before a match and after it."""

    def wait(self, words: str, call: Call[T]) -> T: ...
    def show(self, words: str, rows: Callable[[], list[Row]]) -> None:
        """`rows` blocks. The game server's report may be a moment behind."""


class Terminal:
    """Prints the wait for a match, and the leaderboard after it."""

    def wait(self, words: str, call: Call[T]) -> T:
        print(words)
        return call.result()

    def show(self, words: str, rows: Callable[[], list[Row]]) -> None:
        time.sleep(REPORT_DELAY)
        print(words)
        for rank, name, score, is_mine in rows():
            print(f"{rank:>5}  {tw.printable(name):32} {score:>9}{'  (you)' * is_mine}")


def play_match(backend: Backend, screen: MatchScreen, play: Callable[[str], Any]) -> None:
    """`play` is given a ticket."""
    try:
        match = screen.wait("Looking for a match", backend.find_match(NAME))
        play(match.ticket)
        words = "Leaderboard"
    except tw.Disconnected as error:
        if error.cause not in (tw.Cause.KICKED, tw.Cause.CLOSED):
            raise
        words = error.reason.removeprefix("kicked: ").capitalize()
    finally:
        backend.cancel_search()
        backend.leave_match()
    screen.show(words, lambda: _rows(backend))


def _rows(backend: Backend) -> list[Row]:
    parts = backend.top(NAME, 8).result(), backend.around_me(NAME, 1).result()
    scores = {score.account.id: score for part in parts for score in part.scores}
    rows = []
    for id, score in scores.items():
        name = score.account.name or f"Guest {id[:4]}"
        rows.append((str(score.rank), name, f"{score.value:,}", score.account == backend.account))
    return rows
