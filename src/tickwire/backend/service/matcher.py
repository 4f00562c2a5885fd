"""Makes matches out of those who wait. It knows nothing of the database.

In each region, the entries that would play there are sorted by skill. The one that has waited
longest picks first, from its nearest neighbours in that order. So a round takes n log n.
"""

import itertools
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tickwire.backend.match_models import Queue

UNKNOWN_PING = 250.0
"""The milliseconds assumed to a region, for a player who has given pings only to others."""
_SPARE_NEIGHBOURS = 16
_OPENINGS_TRIED = 64


@dataclass(eq=False, slots=True)
class Searcher:
    """A player or a party that is waiting for a match."""

    id: str
    accounts: list[str]
    skill: float
    waited: float
    pings: Mapping[str, float]
    private: bool = False
    """Whether it is a lobby, which is a match by itself but waits its turn for a server."""

    def ping(self, region: str) -> float:
        return self.pings.get(region, UNKNOWN_PING if self.pings else 0.0)


Teams = list[list[Searcher]]


@dataclass(eq=False, slots=True)
class Opening:
    """A running match that has free seats."""

    id: str
    region: str
    skill: float
    """The mean of the players that it has."""
    free: list[int]
    """By team, how many seats are free."""
    played: Collection[str]
    """The accounts that have had a seat in it, and are not sent back."""


class _SortedQueue:
    """One region's searchers, as a doubly linked list in order of skill."""

    def __init__(self, entries: list[Searcher]) -> None:
        ordered = sorted(entries, key=lambda entry: entry.skill)
        padded: list[Searcher | None] = [None, *ordered, None]
        self.lower = dict(zip(ordered, padded, strict=False))
        self.higher = dict(zip(ordered, padded[2:], strict=False))

    def remove(self, entry: Searcher) -> None:
        if entry in self.lower:
            lower, higher = self.lower.pop(entry), self.higher.pop(entry)
            if lower:
                self.higher[lower] = higher
            if higher:
                self.lower[higher] = lower

    def near(self, entry: Searcher, reach: float) -> Iterator[Searcher]:
        """The searchers whose skill is within `reach` of this one's, the nearest first."""
        lower, higher = self.lower[entry], self.higher[entry]
        while nearest := min(
            filter(None, (lower, higher)), key=lambda e: abs(e.skill - entry.skill), default=None
        ):
            if abs(nearest.skill - entry.skill) > reach:
                return
            yield nearest
            if nearest is lower:
                lower = self.lower[nearest]
            else:
                higher = self.higher[nearest]


def make_matches(
    queue: Queue, entries: Sequence[Searcher], rooms: Mapping[str, int]
) -> list[tuple[str, Teams]]:
    """`rooms` is how many matches each region has room for, and names even those that are full."""
    left, made = dict(rooms), []
    choices = {entry: _regions_for(queue, entry, rooms) for entry in entries}
    queues = {
        region: _SortedQueue([e for e in entries if region in choices[e] and not e.private])
        for region in rooms
    }
    for entry in sorted(entries, key=lambda entry: -entry.waited):
        for region in choices[entry]:
            if left[region] and (teams := _gather(queue, entry, queues[region])):
                made.append((region, _balanced(teams)))
                left[region] -= 1
                for member in itertools.chain(*teams):
                    for each in choices[member]:
                        queues[each].remove(member)
                break
    return made


def fill_openings(
    queue: Queue, entries: Sequence[Searcher], openings: Sequence[Opening], regions: Collection[str]
) -> list[tuple[Searcher, Opening, int]]:
    """Give each entry, the longest waiting first, a team in the match that is nearest in skill.

    `regions` are all those that have servers. This takes the seats from each opening's `free`.
    """
    left, filled = sorted(openings, key=lambda opening: opening.skill), []
    for entry in sorted(entries, key=lambda entry: -entry.waited):
        if not left:
            break
        at = bisect_left(left, entry.skill, key=lambda opening: opening.skill)
        near, size = _regions_for(queue, entry, regions), len(entry.accounts)
        fitting = [
            opening
            for opening in left[max(at - _OPENINGS_TRIED, 0) : at + _OPENINGS_TRIED]
            if abs(opening.skill - entry.skill) <= _reach(queue, entry)
            and opening.region in near
            and max(opening.free) >= size
            and not any(account in opening.played for account in entry.accounts)
        ]
        if fitting and not entry.private:
            best = min(fitting, key=lambda opening: abs(opening.skill - entry.skill))
            team = best.free.index(max(best.free))
            best.free[team] -= size
            filled.append((entry, best, team))
            if not any(best.free):
                left.remove(best)
    return filled


def _regions_for(queue: Queue, entry: Searcher, regions: Collection[str]) -> list[str]:
    """The regions near enough to play in, the nearest first. That one is always included."""
    ordered = sorted(regions, key=entry.ping)
    nearest = min(map(entry.ping, ordered), default=0)
    most = max(queue.ping + queue.ping_growth * entry.waited, nearest)
    return [region for region in ordered if entry.ping(region) <= most]


def _reach(queue: Queue, entry: Searcher) -> float:
    return queue.skill + queue.skill_growth * entry.waited


def _gather(queue: Queue, oldest: Searcher, region_queue: _SortedQueue) -> Teams | None:
    if oldest.private:
        return [[oldest]]
    if oldest not in region_queue.lower:  # It has been put in another's match.
        return None
    most = 2 * queue.teams * queue.size + _SPARE_NEIGHBOURS
    near = itertools.islice(region_queue.near(oldest, _reach(queue, oldest)), most)
    willing = [oldest, *(e for e in near if abs(e.skill - oldest.skill) <= _reach(queue, e))]
    if teams := _fill(queue, willing):
        return teams
    if queue.least is None or oldest.waited < queue.patience:
        return None
    teams = [[] for _ in range(queue.teams)]
    for entry in willing:
        if _size(smallest := min(teams, key=_size)) + len(entry.accounts) <= queue.size:
            smallest.append(entry)
    teams = [team for team in teams if team]
    has_opponents = len(teams) >= min(queue.teams, queue.least, 2)
    return teams if teams and has_opponents and sum(map(_size, teams)) >= queue.least else None


def _fill(queue: Queue, willing: list[Searcher]) -> Teams | None:
    """Fill every seat, with the first entry and from as few of the later ones as will do."""
    totals = list(itertools.accumulate(len(entry.accounts) for entry in willing))
    count = bisect_left(totals, queue.teams * queue.size) + 1
    while count <= len(willing):
        if teams := _pack(queue, willing[0], willing[1:count]):
            return teams
        count = min(count + 1 + count // 4, max(len(willing), count + 1))
    return None


def _pack(queue: Queue, first: Searcher, others: list[Searcher]) -> Teams | None:
    """Fill one team after another. To try every packing would take exponential time."""
    by_size: dict[int, list[Searcher]] = {}
    for entry in reversed(others):
        by_size.setdefault(len(entry.accounts), []).append(entry)
    teams: Teams = [[first], *([] for _ in range(queue.teams - 1))]
    for team in teams:
        if (sizes := _sizes_for(queue.size - _size(team), by_size)) is None:
            return None
        team += [by_size[size].pop() for size in sizes]
    return teams


def _sizes_for(room: int, by_size: Mapping[int, list[Searcher]]) -> list[int] | None:
    """Party sizes that add up to `room`. The large go first, since the small fit anywhere."""
    ways: dict[int, list[int]] = {0: []}
    for size in sorted(by_size, reverse=True):
        for _ in range(min(len(by_size[size]), room // size)):
            ways = {n + size: [*way, size] for n, way in ways.items() if n + size <= room} | ways
        if room in ways:
            break
    return ways.get(room)


def _size(team: list[Searcher]) -> int:
    return sum(len(entry.accounts) for entry in team)


def _strength(team: list[Searcher]) -> float:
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
