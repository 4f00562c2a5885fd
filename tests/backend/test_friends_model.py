"""Random requests and blocks among several accounts, against a model of what each sees."""

import random

import pytest
from friendships import news, put_online


class Model:
    """The rules, as sets of (who, whom). A request may be `asked` and yet not `delivered`."""

    def __init__(self):
        self.friends, self.asked, self.delivered, self.blocks = set(), set(), set(), set()
        self.online = set()

    def state(self, a, b):
        known = {
            "blocked": (a, b) in self.blocks,
            "friend": (a, b) in self.friends,
            "sent": (a, b) in self.asked,
            "received": (b, a) in self.delivered,
        }
        assert sum(known.values()) <= 1
        return next((state for state, holds in known.items() if holds), None)

    def _part(self, a, b):
        for pairs in (self.friends, self.asked, self.delivered):
            pairs -= {(a, b), (b, a)}

    def add(self, a, b):
        if (a, b) in self.blocks:
            return 409
        if (b, a) in self.asked or (a, b) in self.friends:
            self._part(a, b)
            self.friends |= {(a, b), (b, a)}
        else:
            self.asked.add((a, b))
            self.delivered |= set() if (b, a) in self.blocks else {(a, b)}
        return 200

    def remove(self, a, b):
        if self.state(a, b) in (None, "blocked"):
            return 404
        self._part(a, b)
        return 204

    def block(self, a, b):
        unanswered = self.asked & {(b, a)}
        self._part(a, b)
        self.asked |= unanswered
        self.blocks.add((a, b))
        return 204

    def unblock(self, a, b):
        status = 204 if (a, b) in self.blocks else 404
        self.blocks.discard((a, b))
        return status

    def say(self, a, b):
        return 200 if (a, b) in self.friends else 404

    def seen_by(self, a, everyone):
        listed = {b: state for b in everyone if (state := self.state(a, b))}
        return {b: (state, state == "friend" and b in self.online) for b, state in listed.items()}


LINES = {
    "add": "PUT /friends/{}",
    "remove": "DELETE /friends/{}",
    "block": "PUT /blocks/{}",
    "unblock": "DELETE /blocks/{}",
    "say": "POST /chats/{}/messages",
}
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 20))]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_account_sees_what_the_model_does(site, seed):
    rng, model, players = random.Random(seed), Model(), [site.player() for _ in range(4)]
    ids, met = [each.id for each in players], set()
    for step in range(90):
        site.ahead += 3600  # This keeps within the rate limits.
        if step % 6 == 0:  # Staying with one pair for a while reaches the deeper states.
            pair = rng.sample(players, 2)
        actor, other = rng.sample(pair, 2)
        (action,) = rng.choices(list(LINES), [6, 2, 2, 4, 2])
        is_online = rng.random() < 0.6
        put_online(site, other.id, 1e6 if is_online else 0)
        (model.online.add if is_online else model.online.discard)(other.id)
        is_blocked = (other.id, actor.id) in model.blocks
        before = is_blocked and news(other)
        met.add(model.state(actor.id, other.id))

        body = {"text": "hello"} if action == "say" else None
        answer = actor(LINES[action].format(other.id), body, None)
        assert answer.status_code == getattr(model, action)(actor.id, other.id), (step, action)
        assert not is_blocked or news(other) == before, (step, action)
        put_online(site, other.id, 1e6 if is_online else 0)  # Reading notices counts as presence.
        for player in players if step % 10 == 9 else (actor, other):
            seen = {each["id"]: (each["state"], each["online"]) for each in player("GET /friends")}
            assert seen == model.seen_by(player.id, ids), (step, action)
    assert len(met) == 5
