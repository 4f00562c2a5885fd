"""Plays Fleet. Stop at any time: the match waits on the backend, and the next run takes it up."""

from typing import Any

import tickwire as tw
from tickwire.backend import Backend, BackendError
from tickwire.backend.match_models import TurnMatch
from tickwire.demos.fleet.rules import COLUMNS, ROWS

_LIVE = ("waiting", "playing")


def play(backend: Backend, rival: str | None) -> None:
    match = _choose(backend, rival)
    while match.status in _LIVE:
        if match.my_turn:
            match = _shoot(backend, match)
            continue
        print("Waiting for the other player. Ctrl-C leaves the match for later.")
        while not (match := backend.turn_match(match.id).result()).my_turn:
            if match.status not in _LIVE:
                break
            backend.notices().result()
    _show(match)
    rank = match.seats[match.seat].rank
    print("The match was called off." if rank is None else "You won." if rank == 1 else "You lost.")


def _choose(backend: Backend, rival: str | None) -> TurnMatch:
    rivals = [backend.find_account(rival).result().id] if rival else []
    for match in sorted(backend.turn_matches().result(), key=lambda match: not match.my_turn):
        others = {seat.account.id for seat in match.seats if seat.account}
        if match.game == "fleet" and match.status in _LIVE and others >= {*rivals}:
            return backend.accept(match.id).result()
    return backend.new_turn_match("fleet", rivals).result()


def _shoot(backend: Backend, match: TurnMatch) -> TurnMatch:
    _show(match)
    square = "".join(input("Your shot, or 'resign': ").split()).lower()
    try:
        if square == "resign":
            backend.resign(match.id).result()
        else:
            view: Any = backend.move(match, square).result().view
            print("A hit." if square in view["my_hits"] else "A miss.")
    except BackendError as error:
        if error.status not in (409, 422):
            raise
        print(f"No: {error}.")
    return backend.turn_match(match.id).result()


def _show(match: TurnMatch) -> None:
    view: Any = match.view
    if view is None:
        return
    rival = match.seats[1 - match.seat].account
    letters = " ".join(COLUMNS)
    print(f"\n  {'You':15}{tw.printable((rival and rival.name) or 'A guest')}")
    print(f"  {letters:15}{letters}")
    for row in ROWS:
        mine = _row(row, view["my_ships"], view["their_shots"])
        print(f"{row} {mine:13}{row} {_row(row, view['my_hits'], view['my_shots'])}")


def _row(row: str, ships: list[str], shots: list[str]) -> str:
    return " ".join(".o#X"[2 * (c + row in ships) + (c + row in shots)] for c in COLUMNS)
