"""One season of one board: who has what, and how many are ahead of them.

A score is stored as its `sort`, of which the lowest is the best. Counting the rows ahead of one
would take longer with every player, so there is also a tree of counts. Each node counts the scores
that begin with its bytes. A rank is then the sum of at most 255 nodes on each of seven levels.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from sqlalchemy import func, select, tuple_

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import accounts, scores, tallies

_LEVELS, _BITS = 7, 8
_ZERO = 1 << 53
_ORDER = (scores.c.sort, scores.c.at, scores.c.account)
CURSOR = r"[A-Za-z0-9_.-]{1,64}:[1-9][0-9]{0,8}:-?[0-9]{1,16}:[0-9]{1,12}\.[0-9]{1,20}:[0-9a-f]{32}"


def nodes_of(sort: int) -> list[int]:
    """The nodes of the tree that count this score, from its leaf up."""
    return [level << 56 | (sort + _ZERO) >> level * _BITS for level in range(_LEVELS)]


class Cursor(NamedTuple):
    """A place in the order of one season. It stays put when its score changes or is erased."""

    board: str
    season: int
    sort: int
    at: float
    account: str

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(row.board, row.season, row.sort, row.at, row.account)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse text that matches `CURSOR`."""
        board, season, sort, at, account = text.split(":")
        return cls(board, int(season), int(sort), float(at), account)

    def __str__(self) -> str:
        return f"{self.board}:{self.season}:{self.sort}:{float(self.at)!r}:{self.account}"


class Ranking:
    """The ordered scores of one season of a board, with quick ranks."""

    def __init__(self, db: Transaction, board: str, season: int) -> None:
        """To change it, hold the board's lock."""
        self._db = db
        self._which: dict[str, Any] = {"board": board, "season": season}

    def of(self, account: str) -> Row | None:
        return self._db.first(self._rows().where(scores.c.account == account))

    def set(self, account: str, sort: int | None) -> None:
        """Set an account's score, or with None remove it."""
        old = self.of(account)
        if old and old.sort == sort:
            return
        changes = Counter(() if sort is None else nodes_of(sort))
        changes.subtract(nodes_of(old.sort) if old else ())
        self.tally(changes)
        if sort is None:
            self._db.delete(scores, account=account, **self._which)
        else:
            self._db.put(scores, account=account, sort=sort, at=self._db.now, **self._which)

    def tally(self, changes: Counter[int]) -> None:
        insert = self._db.inserting(tallies)
        adding = insert.on_conflict_do_update(
            index_elements=list(tallies.primary_key),
            set_={"total": tallies.c.total + insert.excluded.total},
        )
        rows = [{"node": node, "total": by, **self._which} for node, by in changes.items() if by]
        self._db.run_each(adding, rows)
        fewer = tallies.c.node.in_([node for node, by in changes.items() if by < 0])
        self._db.delete(tallies, fewer, total=0, **self._which)

    def size(self) -> int:
        top = (_LEVELS - 1) << 56
        return self._sum([(top, top + (1 << _BITS))])

    def rank(self, sort: int) -> int:
        return 1 + self._sum((node >> _BITS << _BITS, node) for node in nodes_of(sort))

    def _sum(self, spans: Iterable[tuple[int, int]]) -> int:
        total = select(func.sum(tallies.c.total)).filter_by(**self._which)
        parts = [total.where(tallies.c.node >= low, tallies.c.node < high) for low, high in spans]
        (sums,) = self._db.all(select(*(part.scalar_subquery() for part in parts)))
        return sum(each or 0 for each in sums)

    def top(self, count: int) -> Sequence[Row]:
        return self._db.all(self._rows().order_by(*_ORDER).limit(count))

    def after(self, row: Row | Cursor, count: int) -> Sequence[Row]:
        later = tuple_(*_ORDER) > (row.sort, row.at, row.account)
        return self._db.all(self._rows().where(later).order_by(*_ORDER).limit(count))

    def before(self, row: Row | Cursor, count: int) -> Sequence[Row]:
        earlier = self._rows().where(tuple_(*_ORDER) < (row.sort, row.at, row.account))
        return self._db.all(earlier.order_by(*(each.desc() for each in _ORDER)).limit(count))[::-1]

    def ranks(self, rows: Sequence[Row]) -> list[int]:
        """The ranks of consecutive rows."""
        leaves = {row.sort: nodes_of(row.sort)[0] for row in rows}
        counted = tallies.select().filter_by(**self._which)
        counted = counted.where(tallies.c.node.in_(leaves.values()))
        totals = {tally.node: tally.total for tally in self._db.all(counted)}
        ranks, rank = {}, self.rank(rows[0].sort) if rows else 0
        for sort, leaf in leaves.items():
            ranks[sort], rank = rank, rank + totals[leaf]
        return [ranks[row.sort] for row in rows]

    def _rows(self) -> Any:
        names = [
            select(column).where(accounts.c.id == scores.c.account).label(column.name)
            for column in accounts.c["name", "display_name"]
        ]
        return select(scores).filter_by(**self._which).add_columns(*names)
