"""A board's rules, applied to the scores of each of its seasons."""

from collections.abc import Sequence

from tickwire.backend import models
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.problems import Problem, missing, or_404
from tickwire.backend.service.ranking import Cursor, Ranking
from tickwire.backend.service.tables import boards, scores
from tickwire.backend.service.tokens import DAY


class Season:
    """One season of a leaderboard, with the board's rules applied to its scores."""

    def __init__(self, db: Transaction, name: str, number: int | None = None) -> None:
        """With no `number`, this is the present season."""
        row = or_404(db.get(boards, name=name), f"board {name}. A game server declares it")
        self.board = models.Board(**row.rules)
        length = (self.board.season_days or 0) * DAY
        passed = int(max(db.now - row.since, 0) // length) if length else 0
        self.present: int = row.season + passed
        self.number = number or self.present
        if self.number > self.present:
            raise missing(f"season {number} of {name} yet")
        is_timed = length and self.number == self.present
        self.ends = row.since + (passed + 1) * length if is_timed else None
        self.ranking = Ranking(db, name, self.number)
        self.sign = 1 if self.board.lowest_first else -1

    @classmethod
    def locked(cls, db: Transaction, name: str) -> "Season":
        db.lock("board", name)
        return cls(db, name)

    def submit(self, account: str, value: int) -> None:
        sort, old = self.sign * value, self.ranking.of(account)
        if old and self.board.keep != "latest":
            sort = min(sort, old.sort) if self.board.keep == "best" else sort + old.sort
        # To refuse a sum that is too large would let one player void a whole result.
        self.ranking.set(account, min(max(sort, -models.LARGEST_NUMBER), models.LARGEST_NUMBER))

    def standings(self, rows: Sequence[Row]) -> models.Standings:
        found = [
            models.Score(
                account=models.Person(id=row.account, name=row.name, display_name=row.display_name),
                value=self.sign * row.sort,
                rank=rank,
                cursor=str(Cursor.of(row)),
            )
            for row, rank in zip(rows, self.ranking.ranks(rows), strict=True)
        ]
        return models.Standings(
            season=self.number, ends=self.ends, players=self.ranking.size(), scores=found
        )

    def around(self, account: str, radius: int) -> models.Standings:
        if (own := self.ranking.of(account)) is None:
            return self.standings([])
        ranking = self.ranking
        return self.standings([*ranking.before(own, radius), own, *ranking.after(own, radius)])


def declare(db: Transaction, board: models.Board) -> None:
    """Make a board, or change its rules."""
    db.lock("board", board.name)
    season, since = 1, db.now // DAY * DAY
    if row := db.get(boards, name=board.name):
        old = Season(db, board.name)
        changed = (old.board.keep, old.board.lowest_first) != (board.keep, board.lowest_first)
        if changed and db.first(scores.select().filter_by(board=board.name).limit(1)):
            raise Problem(
                409, "conflict", f"{board.name} has scores of another kind: use a new name"
            )
        same = old.board.season_days == board.season_days
        season, since = (row.season, row.since) if same else (old.present, since)
    db.put(boards, name=board.name, rules=board.model_dump(), season=season, since=since)
