"""Who is playing in a match whose seats backfill may have passed on.

A match's `teams` has everyone who has had a seat, since its result may name any of them. Its
`replaced` has the team and the index of each one whose seat another has taken.
"""

from collections.abc import Collection, Sequence

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import last_matches, matches


def lineup(match: Row) -> list[list[str]]:
    """The match's teams, without the players who have been replaced."""
    replaced = {(team, at) for team, at in match.replaced or ()}
    return [
        [account for at, account in enumerate(accounts) if (team, at) not in replaced]
        for team, accounts in enumerate(match.teams)
    ]


def to_rate(match: Row) -> list[tuple[list[list[str]], list[str]]]:
    """The teams by which to rate a result, each with the accounts whose ratings they decide.

    A team is rated at its true size. One who was replaced is rated as if they had played on.
    """
    final = lineup(match)
    found = [(final, [account for team in final for account in team])]
    for team, at in match.replaced or ():
        leaver = match.teams[team][at]
        teams = [[*each[:-1], leaver] if n == team else each for n, each in enumerate(final)]
        found.append((teams, [leaver]))
    return found


def add(
    db: Transaction, match: Row, team: int, newcomers: Sequence[str], seated: Collection[str]
) -> None:
    """Add players to a team. If it is then too large, they replace those who are not `seated`."""
    current, teams = lineup(match)[team], [list(each) for each in match.teams]
    extra = max(len(current) + len(newcomers) - match.team_size, 0)
    leavers = [account for account in current if account not in seated][:extra]
    replaced = [*(match.replaced or ()), *([team, teams[team].index(each)] for each in leavers)]
    teams[team] += newcomers
    db.change(matches, {"id": match.id}, teams=teams, replaced=replaced)
    db.delete(last_matches, last_matches.c.account.in_(leavers), match_id=match.id)
