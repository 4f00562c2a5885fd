"""Turn-based rules for the tests."""

import tickwire as tw
from tickwire.backend import Rules


class Bids(Rules):
    """Everyone bids at once and in secret, three times. One who is late bids nothing."""

    players = (2, 4)
    turn_seconds = 1000

    def start(self, players, random):
        return {"round": 0, "bids": [None] * players, "totals": [0] * players}

    def to_move(self, state):
        return [seat for seat, bid in enumerate(state["bids"]) if bid is None]

    def move(self, state, seat, move, random):
        state["totals"][seat] += move
        if move < 0:
            raise tw.Refused("no debts")
        state["bids"][seat] = move
        if None not in state["bids"]:
            state["round"], state["bids"] = state["round"] + 1, [None] * len(state["bids"])
        return state

    def forfeit(self, state, seat, random):
        return self.move(state, seat, 0, random) if state["bids"][seat] is None else state

    def view(self, state, seat):
        return {"round": state["round"], "total": state["totals"][seat]}

    def ranks(self, state):
        totals = state["totals"]
        return [1 + sum(t > own for t in totals) for own in totals] if state["round"] == 3 else None
