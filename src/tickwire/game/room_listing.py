"""`game.room`: what a room was created with, and what it shows to players who look for one."""

import json
from collections.abc import Iterator, Mapping, MutableMapping
from types import MappingProxyType
from typing import Any

MOST_DETAILS, MOST_DETAIL_BYTES = 16, 2000
_LONGEST_KEY = 64

Details = Mapping[str, Any]


def checked_details(given: object, what: str = "details") -> dict[str, Any]:
    """A copy, with its lists as tuples, and with plain values in place of subclasses such as enums.

    Raises `TypeError` or `ValueError`, which name `what`.
    """
    if not isinstance(given, Mapping):
        raise TypeError(f"a room's {what} are a dict, not {given!r:.80}")
    if len(given) > MOST_DETAILS:
        raise ValueError(f"a room has up to {MOST_DETAILS} {what}, not {len(given)}")
    for key, value in given.items():
        if not (isinstance(key, str) and 0 < len(key) <= _LONGEST_KEY):
            raise TypeError(f"a key of {what} is a str of 1 to {_LONGEST_KEY}, not {key!r:.80}")
        is_list = isinstance(value, list | tuple)
        if not all(
            isinstance(v, str | int | float | None) for v in (value if is_list else [value])
        ):
            raise TypeError(
                f"{what}[{key!r}] must be text, a number, a bool, None or a list of those, and "
                f"not {value!r:.80}"
            )
    try:
        size = len(data := details_json(dict(given)).encode())
    except ValueError:
        raise ValueError(f"a room's {what} must be finite numbers and whole characters") from None
    if size > MOST_DETAIL_BYTES:
        raise ValueError(f"a room's {what} take {size:,} bytes; the limit is {MOST_DETAIL_BYTES:,}")
    return {k: tuple(v) if isinstance(v, list) else v for k, v in json.loads(data).items()}


def details_json(value: Any) -> str:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


class RoomDetails(MutableMapping[str, Any]):
    """A dict that checks what is put in it. Each change makes a new `snapshot`."""

    def __init__(self, first: Details) -> None:
        self.snapshot = checked_details(first)

    def __getitem__(self, key: str) -> Any:
        return self.snapshot[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.snapshot or repr(value) != repr(self.snapshot[key]):
            self.snapshot = checked_details(self.snapshot | {key: value})

    def __delitem__(self, key: str) -> None:
        del (rest := dict(self.snapshot))[key]
        self.snapshot = rest

    def __iter__(self) -> Iterator[str]:
        return iter(self.snapshot)

    def __len__(self) -> int:
        return len(self.snapshot)

    def __repr__(self) -> str:
        return repr(self.snapshot)


class RoomListing:
    """A room as its own game sees it. Changes reach the lists of rooms by themselves."""

    __slots__ = ("_details", "_name", "_options", "hidden", "locked")

    def __init__(
        self,
        name: str = "",
        options: Details | None = None,
        details: Details | None = None,
        *,
        hidden: bool = False,
    ) -> None:
        self._name = name
        self.use_options(options or {})
        self._details = RoomDetails(details or {})
        self.locked = False
        """While true, no new player is let in. Those who have a seat can still come back to it."""
        self.hidden = hidden
        """While true, it is in no list, and can be joined only by its name or by invitation."""

    def use_options(self, options: Details) -> None:
        """A server of one game calls this for each match that it is given."""
        self._options = MappingProxyType(dict(options))

    @property
    def name(self) -> str:
        return self._name

    @property
    def options(self) -> Details:
        """What its creator asked for, or for a lobby's match, the lobby's details."""
        return self._options

    @property
    def details(self) -> RoomDetails:
        """What lists show and filter by. It starts as a copy of its creator's options."""
        return self._details

    @details.setter
    def details(self, details: Details) -> None:
        self._details = RoomDetails(details)


class RoomAttribute:
    """The descriptor of `Game.room`. A game's own use of that name hides it."""

    def __get__(self, game: Any, owner: type | None = None) -> Any:
        if game is None:
            return self
        store = game._tw_place.store
        if store is None or store.role.room is None:
            raise AttributeError(
                f"{type(game).__name__} has no room here. Only a server's game has one, from "
                "on_start on: not a client's copy, a peer's or a zone's"
            )
        return store.role.room
