"""The digest by which a server finds out that a client's prediction has gone wrong."""

from collections.abc import Iterable

from tickwire.codec.lanes import Layout, State


def prediction_digest(states: Iterable[tuple[Layout, State]]) -> int:
    """Sixteen bits that stand for the exact states of a player's entities, in id order."""
    digest = 0
    for layout, exact in states:
        digest = layout.digest(exact, digest)
    return digest & 0xFFFF
