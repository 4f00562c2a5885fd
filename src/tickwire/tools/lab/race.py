"""Does time delay make a race fair? Two players react to one signal, in exactly the same time."""

import random
from dataclasses import dataclass
from typing import Any

import tickwire as tw
from tickwire.testing import Link, Simulation

NEAR_RTT, FAR_RTT = 0.02, 0.2
_JITTER = 0.002
_SETTLING = 20
_SECONDS_A_RACE = 1.0


class _Buzzer(tw.Input):
    buzz: bool = tw.press()


class _Contestant(tw.Entity):
    def control(self, controls: _Buzzer, dt: float) -> None:
        if controls.buzz and self.world.is_authority:
            self.game.buzzed_at[self.id] = self.game.tick


class _Quiz(tw.Game):
    send_rate = 30
    controls = _Buzzer
    entities = (_Contestant,)
    question: int = 0

    def on_start(self) -> None:
        self.buzzed_at: dict[int, int] = {}

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(_Contestant(), owner=player)


@dataclass
class Races:
    """The outcome of many races between a near player and a far one."""

    even_latency: float
    races: int
    near_wins: float
    """The near player's share of wins, in which a dead heat counts half."""
    dead_heats: float
    """The share of races in which both presses acted on the same tick."""
    added_delay: float


def race(even_latency: float, count: int, seed: int) -> Races:
    quiz: type[_Quiz] = type("Quiz", (_Quiz,), {"even_latency": even_latency})
    sim, rng, reaction = Simulation(quiz, seed), random.Random(seed), 0.0

    def player() -> Any:
        answered, due = 0, float("inf")

        def play(client: tw.Client[_Quiz]) -> _Buzzer:
            nonlocal answered, due
            if client.game.question > answered:
                answered, due = client.game.question, sim.now + reaction
            if buzz := sim.now >= due:
                due = float("inf")
            return _Buzzer(buzz=buzz)

        return play

    for rtt in (NEAR_RTT, FAR_RTT):
        # No two displays, and no display and server, have quite the same rate.
        sim.join(Link(rtt, _JITTER), player(), fps=60 * rng.uniform(0.995, 1.005))
        sim.run(1 + rng.random())
    sim.run(_SETTLING)
    margins = []
    for _ in range(count):
        reaction = rng.uniform(0.15, 0.3)
        sim.game.question += 1
        sim.run(_SECONDS_A_RACE + rng.random() / 10)
        near, far = (sim.game.buzzed_at.pop(e.id) for e in sim.game.world.all(_Contestant))
        margins.append(far - near)
    heats = margins.count(0) / count
    wins = sum(margin > 0 for margin in margins) / count + heats / 2
    return Races(even_latency, count, wins, heats, sim.game.players[0].added_delay)
