"""A match with no window: the pilot flies a real client, over real sockets."""

import random
import time

import tickwire as tw
from tickwire.demos.saucers import pilot
from tickwire.demos.saucers.entities import Ship
from tickwire.demos.saucers.game import Saucers

_FRAME = 1 / 60


def play(client: tw.Client[Saucers], seconds: float) -> dict[str, str]:
    """The figures of a match of this length, which begins once the client is connected."""
    while client.player is None:
        client.update()
        time.sleep(_FRAME)
    rng, game = random.Random(), client.game
    began = due = time.perf_counter()
    while (elapsed := time.perf_counter() - began) <= seconds:
        client.update(pilot.fly(client.view, client.player, game.tick, rng))
        game.blasts.clear()
        game.chat.clear()
        due = max(due + _FRAME, time.perf_counter())
        time.sleep(max(due - time.perf_counter(), 0))
    stats, ships = client.stats, client.view.all(Ship)
    return {
        "Played": f"{elapsed:.1f} s, {len(ships)} players, wave {game.wave}",
        "Score": f"{sum(ship.score for ship in ships):,}",
        "Beams": f"{game.beam_hits} hits of {game.beams}",
        "RTT": f"{stats.rtt * 1000:.0f} ms, jitter {stats.jitter * 1000:.0f} ms",
        "Loss": f"{stats.loss:.1%}",
        "Down": f"{stats.bytes_down / elapsed / 1000:.1f} kB/s",
        "Up": f"{stats.bytes_up / elapsed / 1000:.1f} kB/s",
        "Corrections": str(stats.corrections),
        "Starved frames": f"{stats.starved_frames} of {stats.frames}",
    }
