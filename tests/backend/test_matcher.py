"""Who is matched with whom."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from tickwire.backend import Queue
from tickwire.backend.service.matcher import Searcher, make_matches

DUEL = Queue(name="q")
numbers = itertools.count()


def entry(skill=25, size=1, waited=0, **pings):
    return Searcher(
        str(next(numbers)), [str(next(numbers)) for _ in range(size)], skill, waited, pings
    )


def skills(queue, entries, **rooms):
    made = make_matches(queue, entries, rooms or {"eu": 99})
    return sorted(sorted(sorted(e.skill for e in team) for team in teams) for _, teams in made)


def test_near_skills_meet_and_the_reach_widens_with_waiting():
    assert skills(DUEL, [entry(s) for s in (10, 40, 11, 25, 41)]) == [[[10], [11]], [[40], [41]]]
    assert skills(DUEL, [entry(10, waited=20), entry(25, waited=20)]) == []
    assert skills(DUEL, [entry(10, waited=99), entry(25, waited=1)]) == []
    assert skills(DUEL, [entry(10, waited=30), entry(25, waited=30)]) == [[[10], [25]]]


def test_players_stay_in_their_region_until_they_have_waited():
    def regions(waited, **rooms):
        players = [entry(waited=waited, eu=20, us=130), entry(waited=waited, eu=150, us=30)]
        return [region for region, _ in make_matches(DUEL, players, rooms)]

    assert (regions(0, eu=1, us=1), regions(15, eu=1, us=1), regions(30, eu=0, us=1)) == (
        [],
        ["us"],
        ["us"],
    )
    assert skills(DUEL, [entry(eu=400), entry()], eu=1) == [[[25], [25]]]
    assert skills(DUEL, [entry(eu=0), entry(eu=0)], eu=0, us=5) == []


def test_the_longest_waiting_get_the_last_room():
    assert skills(DUEL, [entry(1), entry(2), entry(30, waited=5), entry(31)], eu=1) == [
        [[30], [31]]
    ]


def test_parties_are_packed_whole_and_teams_are_balanced():
    pairs = Queue(name="q", size=2, skill=99)
    assert skills(pairs, [entry(25, waited=9), entry(26, 2), entry(30, 2)]) == [[[26], [30]]]
    assert skills(pairs, [entry(s) for s in (10, 20, 30, 40)]) == [[[10, 40], [20, 30]]]
    assert len(skills(Queue(name="q", size=6), [entry(size=n) for n in (3, 3, 2, 2, 2)])) == 1


def test_many_teams_of_awkward_parties():
    squads = Queue(name="q", teams=25, size=4)
    assert skills(squads, [entry(size=2 + n % 3) for n in range(50)]) == []
    assert len(skills(squads, [entry(size=size) for size in (1, 3) for _ in range(25)])) == 1


def test_a_lobby_waits_its_turn_for_a_server():
    lobby = Searcher("lobby", ["a", "b"], 1, 5, {}, private=True)
    assert skills(DUEL, [lobby, entry(waited=9), entry()], eu=1) == [[[25], [25]]]
    assert skills(DUEL, [lobby, entry(1), entry()], eu=1) == [[[1]]]


def test_a_match_starts_short_only_if_allowed_and_after_a_wait():
    queue = Queue(name="q", size=3, least=2, patience=10)
    assert (
        skills(queue, [entry(waited=9), entry()]) == skills(queue, [entry(size=2, waited=99)]) == []
    )
    assert skills(queue, [entry(waited=10), entry()]) == [[[25], [25]]]


@given(
    st.integers(1, 4),
    st.integers(1, 5),
    st.lists(st.tuples(st.floats(0, 50), st.integers(1, 5), st.floats(0, 90), st.floats(0, 300))),
    st.integers(0, 3),
)
def test_every_match_is_full_and_nobody_is_in_two(teams, size, players, rooms):
    entries = [
        entry(skill, count, waited, eu=ping, us=90) for skill, count, waited, ping in players
    ]
    made = make_matches(Queue(name="q", teams=teams, size=size), entries, {"eu": rooms, "us": 1})
    seated = [each for _, sides in made for side in sides for each in side]
    assert len(set(seated)) == len(seated)
    assert sum(region == "eu" for region, _ in made) <= rooms
    for _, sides in made:
        assert [sum(len(each.accounts) for each in side) for side in sides] == [size] * teams
