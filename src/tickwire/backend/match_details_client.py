"""The part of a game server's client that reads about its matches."""

from tickwire.backend.common_calls import CommonCalls, segment
from tickwire.backend.request_thread import Call


class MatchDetailsCalls(CommonCalls):
    """The calls of `ServerBackend` about the matches that its server has been given."""

    def match_details(self, match: str) -> Call[dict[str, str]]:
        """The details of the lobby that started this match, or none if it came from a queue."""
        return self._ask(dict[str, str], f"GET /matches/{segment(match)}/details")
