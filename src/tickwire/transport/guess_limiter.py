"""Limits how fast one network can try passwords."""

from tickwire.transport.token_bucket import TokenBucket

_RATE, _BURST, _MOST_ORIGINS = 1, 128, 16_384


class GuessLimiter:
    """Counts wrong passwords by origin, and forgets the origins that have been quiet longest."""

    def __init__(self) -> None:
        self._guesses: dict[str, TokenBucket] = {}

    def allows(self, origin: str, now: float) -> bool:
        return origin not in self._guesses or self._guesses[origin].left(now) >= 1

    def note_wrong(self, origin: str, now: float) -> None:
        guesses = self._guesses.pop(origin, None) or TokenBucket(_RATE, _BURST)
        guesses.take(now)
        self._guesses[origin] = guesses
        if len(self._guesses) > _MOST_ORIGINS:
            del self._guesses[next(iter(self._guesses))]
