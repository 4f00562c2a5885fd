"""Says what a link is, in a player's words."""

import math

from tickwire.testing import Link
from tickwire.testing.link import STANDARD_LINKS

_LIKE = {
    "perfect": "Like playing on the server's own machine.",
    "typical": "Like home Wi-Fi, with the server across a continent.",
    "bad": "Like weak Wi-Fi or a phone, with the server overseas.",
    "awful": "Like a phone with barely any signal.",
}


def describe_link(name: str, link: Link) -> str:
    if trace := link.down.trace:
        return (
            f"A recording of a real network, {math.ceil(trace.duration)} s long, in which the "
            "delay and the loss change as they did there."
        )
    like = _LIKE[key] if (key := name.strip().lower()) in STANDARD_LINKS else ""
    if not (link.rtt or link.jitter or link.loss):
        return f"{like} No delay, no jitter and no loss.".strip()
    loss = f"1 packet in {1 / link.loss:.0f} is lost ({link.loss:.0%})" if link.loss else "no loss"
    bursts = f", about {link.burst:g} in a row" if link.burst > 1 else ""
    return (
        f"{like} The ping (round trip) is {link.rtt * 1000:.0f} ms, each packet is up to "
        f"{link.jitter * 1000:.0f} ms early or late (jitter), and {loss}{bursts}."
    ).strip()
