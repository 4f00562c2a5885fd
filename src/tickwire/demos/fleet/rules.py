"""The rules, which only the backend runs. A square is a letter and a number, such as "b4"."""

from random import Random
from typing import Any

import tickwire as tw
from tickwire.backend import Rules

COLUMNS, ROWS = "abcde", "12345"
SQUARES = [column + row for row in ROWS for column in COLUMNS]
SHIPS = (3, 2)

State = dict[str, Any]


class Fleet(Rules):
    def start(self, players: int, random: Random) -> State:
        return {"ships": [_launch(random), _launch(random)], "shots": [[], []], "mover": 0}

    def to_move(self, state: State) -> list[int]:
        return [state["mover"]]

    def move(self, state: State, seat: int, move: Any, random: Random) -> State:
        if move not in SQUARES:
            raise tw.Refused("name a square from a1 to e5")
        if move in state["shots"][seat]:
            raise tw.Refused(f"you have shot at {move} already")
        state["shots"][seat].append(move)
        if move not in state["ships"][1 - seat]:  # a hit earns another shot
            state["mover"] = 1 - seat
        return state

    def view(self, state: State, seat: int) -> State:
        shots, theirs = state["shots"][seat], state["ships"][1 - seat]
        return {
            "my_ships": state["ships"][seat],
            "their_shots": state["shots"][1 - seat],
            "my_shots": shots,
            "my_hits": [square for square in shots if square in theirs],
        }

    def ranks(self, state: State) -> list[int] | None:
        sunk = [set(state["ships"][seat]) <= set(state["shots"][1 - seat]) for seat in (0, 1)]
        return [1 + each for each in sunk] if any(sunk) else None


def _launch(random: Random) -> list[str]:
    lines = [[c + r for c in COLUMNS] for r in ROWS] + [[c + r for r in ROWS] for c in COLUMNS]
    taken: list[str] = []
    for length in SHIPS:
        berths = [line[at : at + length] for line in lines for at in range(len(line) - length + 1)]
        taken += random.choice([berth for berth in berths if not set(berth) & set(taken)])
    return sorted(taken)
