"""Makes matches out of those who wait. It knows nothing of the database.

In each region, the entries that would play there stand in a line by skill. The one that has waited
longest picks first, from its nearest neighbours in that line. So a round takes n log n.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tickwire.backend.models.matches import Queue

UNKNOWN_PING = 250.0
"""Milliseconds to a region, for one who has named others."""
_SPARE_NEIGHBOURS = 16


@dataclass(eq=False, slots=True)
class Entry:
    """A player, or a party."""

    id: str
    accounts: list[str]
    skill: float
    waited: float
    pings: Mapping[str, float]

    def ping(self, region: str) -> float:
        return self.pings.get(region, UNKNOWN_PING if self.pings else 0.0)


Teams = list[list[Entry]]


class _Line:
    def __init__(self, entries: list[Entry]) -> None:
        ordered = sorted(entries, key=lambda entry: entry.skill)
        self.lower: dict[Entry, Entry | None] = dict(zip(ordered, [None, *ordered], strict=False))
        self.higher: dict[Entry, Entry | None] = dict(
            zip(ordered, [*ordered[1:], None], strict=False)
        )

    def remove(self, entry: Entry) -> None:
        if entry in self.lower:
            lower, higher = self.lower.pop(entry), self.higher.pop(entry)
            if lower:
                self.higher[lower] = higher
            if higher:
                self.lower[higher] = lower

    def near(self, entry: Entry, reach: float) -> Iterator[Entry]:
        """The nearest first."""
        lower, higher = self.lower[entry], self.higher[entry]
        while nearest := min(
            filter(None, (lower, higher)), key=lambda e: abs(e.skill - entry.skill), default=None
        ):
            if abs(nearest.skill - entry.skill) > reach:
                return
            yield nearest
            lower, higher = (
                (self.lower[nearest], higher) if nearest is lower else (lower, self.higher[nearest])
            )


def make_matches(
    queue: Queue, entries: Sequence[Entry], rooms: Mapping[str, int]
) -> list[tuple[str, Teams]]:
    """`rooms` is how many matches each region has room for, and names even those that are full."""
    left, made = dict(rooms), []
    choices = {entry: regions_for(queue, entry, rooms) for entry in entries}
    lines = {region: _Line([e for e in entries if region in choices[e]]) for region in rooms}
    for entry in sorted(entries, key=lambda entry: -entry.waited):
        for region in choices[entry]:
            line = lines[region]
            if left[region] and entry in line.lower and (teams := _gather(queue, entry, line)):
                made.append((region, _balanced(teams)))
                left[region] -= 1
                for member in itertools.chain(*teams):
                    for each in choices[member]:
                        lines[each].remove(member)
    return made


def regions_for(queue: Queue, entry: Entry, regions: Mapping[str, int]) -> list[str]:
    """The nearest first. A player who is far from all of them still has that one."""
    ordered = sorted(regions, key=entry.ping)
    most = max(
        queue.ping + queue.ping_growth * entry.waited, min(map(entry.ping, ordered), default=0)
    )
    return [region for region in ordered if entry.ping(region) <= most]


def _reach(queue: Queue, entry: Entry) -> float:
    return queue.skill + queue.skill_growth * entry.waited


def _gather(queue: Queue, anchor: Entry, line: _Line) -> Teams | None:
    seats = queue.teams * queue.size
    near = itertools.islice(line.near(anchor, _reach(queue, anchor)), 2 * seats + _SPARE_NEIGHBOURS)
    willing = [anchor, *(e for e in near if abs(e.skill - anchor.skill) <= _reach(queue, e))]
    if (packing := _Packing(queue, willing)).succeeds():
        return packing.teams
    if queue.least is None or anchor.waited < queue.patience:
        return None
    teams: Teams = [[] for _ in range(queue.teams)]
    for entry in willing:
        if _size(smallest := min(teams, key=_size)) + len(entry.accounts) <= queue.size:
            smallest.append(entry)
    teams = [team for team in teams if team]
    has_opponents = len(teams) >= min(queue.teams, queue.least, 2)
    return teams if teams and has_opponents and sum(map(_size, teams)) >= queue.least else None


class _Packing:
    """Fills every seat, from the earliest entries that can do it, and always with the first."""

    def __init__(self, queue: Queue, entries: list[Entry]) -> None:
        self.teams: Teams = [[] for _ in range(queue.teams)]
        self._entries = entries
        sizes = (len(entry.accounts) for entry in reversed(entries))
        self._to_come = [*itertools.accumulate(sizes, initial=0)][::-1]
        self._free = [queue.size] * queue.teams
        self._hopeless: set[tuple[int, ...]] = set()

    def succeeds(self, at: int = 0) -> bool:
        free = self._free
        if not any(free):
            return True
        if self._to_come[at] < sum(free) or (state := (at, *sorted(free))) in self._hopeless:
            return False
        size = len(self._entries[at].accounts)
        for room in sorted({room for room in free if room >= size}, reverse=True):
            team = free.index(room)
            free[team] -= size
            self.teams[team].append(self._entries[at])
            if self.succeeds(at + 1):
                return True
            free[team] += size
            self.teams[team].pop()
        self._hopeless.add(state)
        return at > 0 and self.succeeds(at + 1)


def _size(team: list[Entry]) -> int:
    return sum(len(entry.accounts) for entry in team)


def _strength(team: list[Entry]) -> float:
    return sum(entry.skill * len(entry.accounts) for entry in team)


def _balanced(teams: Teams) -> Teams:
    """Swaps entries of one size between the strongest team and the weakest, while that helps."""
    while True:
        weak, strong = min(teams, key=_strength), max(teams, key=_strength)
        gap = _strength(strong) - _strength(weak)
        swaps = [
            (abs(gap - 2 * (one.skill - other.skill) * len(one.accounts)), i, j)
            for (i, one), (j, other) in itertools.product(enumerate(strong), enumerate(weak))
            if len(one.accounts) == len(other.accounts)
        ]
        new_gap, i, j = min(swaps, default=(gap, 0, 0))
        if new_gap >= gap - 1e-6:
            return teams
        strong[i], weak[j] = weak[j], strong[i]
