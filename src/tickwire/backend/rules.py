"""`Rules`: a turn-based game, as the backend runs it."""

import abc
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar

from tickwire.backend.models import Board


class Rules(abc.ABC):
    """The base class of a turn-based game's rules.

    A state is anything that JSON can hold. Seats are numbered from 0.

    Methods may change the state that they are given: it is a copy, and is kept only if returned.
    """

    name: ClassVar[str]
    """The name that clients ask for. By default it is the class's, in lower case."""
    players: ClassVar[tuple[int, int]] = (2, 2)
    """The fewest and the most."""
    turn_seconds: ClassVar[float] = 3 * 24 * 3600
    version: ClassVar[int] = 1
    """Raise it when the form of the state changes, and write `upgrade`."""
    rated: ClassVar[bool] = False
    """Whether a match's ranks change its players' ratings, which are kept under `name`."""
    leaderboards: ClassVar[Sequence[Board]] = ()
    """The boards that `scores_for` gives scores on. The backend declares them when it starts."""
    count_invited: ClassVar[bool] = False
    """Whether a match that was made by invitation gives ratings, scores and rewards too.

    By default it does not, since friends could lose to each other on purpose.
    """

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    @abc.abstractmethod
    def start(self, players: int, random: Random) -> Any:
        """The first state."""

    @abc.abstractmethod
    def to_move(self, state: Any) -> list[int]:
        """The seats whose turn it is."""

    @abc.abstractmethod
    def move(self, state: Any, seat: int, move: Any, random: Random) -> Any:
        """The next state. `move` is whatever JSON the player sent; raise `tw.Refused` if bad."""

    @abc.abstractmethod
    def view(self, state: Any, seat: int) -> Any:
        """All that this seat may know."""

    @abc.abstractmethod
    def ranks(self, state: Any) -> list[int] | None:
        """Once it is over, each seat's place: the lowest has won. Until then, None."""

    def forfeit(self, state: Any, seat: int, random: Random) -> Any:
        """The state after a seat has missed its deadline or resigned, if the others play on.

        By default None, which ends the match with that seat last.
        """
        return None

    def scores_for(self, state: Any, seat: int, ranks: list[int]) -> Mapping[str, int]:
        """What a seat scores, by board, once the match has ended.

        After a resignation or a missed deadline, `state` may be that of an unfinished game.
        """
        return {}

    def rewards_for(self, state: Any, seat: int, ranks: list[int]) -> Mapping[str, int]:
        """What a seat is paid, by currency, once the match has ended. See `scores_for`."""
        return {}

    def upgrade(self, state: Any, version: int) -> Any:
        """Convert a state that was stored under an earlier `version`."""
        raise NotImplementedError(f"{type(self).__name__} cannot upgrade version {version}")
