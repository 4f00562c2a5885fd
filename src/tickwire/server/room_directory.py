"""An index of rooms by their details. A server of rooms has one, and so does a backend.

Each room has a slot, which is a bit in a large integer. A filter is then a few ANDs of integers,
and a page is their lowest bits, so neither looks at the rooms that it does not return.
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from tickwire.game.room_listing import Details
from tickwire.server.server_stats import RoomReport
from tickwire.transport.room_requests import ROOMS_A_PAGE, RoomInfo

_FEW = 16
"""A term with more rooms than this is kept as bits. Those of a rare one would be mostly zeros."""
_LISTED, _HAS_ROOM, _NO_PASSWORD = "listed", "has room", "no password"
EVERY_SLOT = -1


def _terms_of(key: str, value: Any) -> list[Hashable]:
    """True is not 1 in a filter, though it is in Python."""
    values = value if isinstance(value, list | tuple) else [value]
    return [(key, isinstance(each, bool), each) for each in values]


class RoomDirectory:
    """Lists the rooms that match a filter, and finds one with a free seat."""

    def __init__(self) -> None:
        self._rooms: dict[int, tuple[RoomInfo, frozenset[Hashable]]] = {}
        self._few: dict[Hashable, set[int]] = {}
        self._many: dict[Hashable, int] = {}

    def put(self, name: str, slot: int, report: RoomReport, group: Hashable = None) -> None:
        """Add a room, or replace the one in this slot. `slots_of` gives those of one `group`."""
        if report.hidden:
            self.remove(slot)
            return
        shown = report.players, report.max_players, report.locked, report.has_password
        room = RoomInfo(name, *shown, dict(report.details), slot)
        terms = [term for pair in room.details.items() for term in _terms_of(*pair)]
        terms += [_LISTED, (group,)]
        terms += [_HAS_ROOM] * (room.players < room.max_players and not room.locked)
        terms += [_NO_PASSWORD] * (not room.has_password)
        self._index(room.slot, after := frozenset(terms))
        self._rooms[room.slot] = room, after

    def remove(self, slot: int) -> None:
        self._index(slot, frozenset())
        self._rooms.pop(slot, None)

    def _index(self, slot: int, after: frozenset[Hashable]) -> None:
        before = self._rooms[slot][1] if slot in self._rooms else frozenset()
        for term in before ^ after:
            if term in self._many:
                self._many[term] ^= 1 << slot
                if not self._many[term]:
                    del self._many[term]
                continue
            slots = self._few.setdefault(term, set())
            slots ^= {slot}
            if len(slots) > _FEW:
                self._many[term] = self._bits(term)
            if not 0 < len(slots) <= _FEW:
                del self._few[term]

    def _bits(self, term: Hashable) -> int:
        return self._many.get(term) or sum(1 << slot for slot in self._few.get(term, ()))

    def _any_of(self, terms: Iterable[Hashable]) -> int:
        bits = 0
        for term in terms:
            bits |= self._bits(term)
        return bits

    def slots_of(self, groups: Iterable[Hashable]) -> int:
        return self._any_of((group,) for group in groups)

    def _matching(self, where: Details, bits: int) -> Iterator[RoomInfo]:
        """A list in a filter is its alternatives, and a list in a room's details has them all."""
        for key, value in where.items():
            bits &= self._any_of(_terms_of(key, value))
        while bits:
            lowest = bits & -bits
            yield self._rooms[lowest.bit_length() - 1][0]
            bits ^= lowest

    def page(
        self, where: Details, after: int = -1, has_room: bool = False, among: int = EVERY_SLOT
    ) -> list[RoomInfo]:
        bits = self._bits(_HAS_ROOM if has_room else _LISTED) & among & -1 << after + 1
        return list(itertools.islice(self._matching(where, bits), ROOMS_A_PAGE))

    def find(self, where: Details, among: int = EVERY_SLOT) -> RoomInfo | None:
        """A room that anyone can join. It is always the first, so that rooms fill in turn."""
        bits = self._bits(_HAS_ROOM) & self._bits(_NO_PASSWORD) & among
        return next(self._matching(where, bits), None)
