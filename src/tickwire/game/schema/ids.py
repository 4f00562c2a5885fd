"""Entity ids.

Ordinary ids count up from 1. An entity that is spawned by predicted code gets a *predicted* id,
which both ends work out for themselves, so the client's entity and the server's need no matching:

    1 (bit 62) | tick (34 bits) | slot (14) | type (7) | how many of those came before it (7)

A *slot* says whose prediction it was: one player's, or everyone's.

Some of what such code spawns is not predicted, and gets an ordinary id from the server. In a game
that hides entities, that id also has bit 61 set. So any id from `PREDICTABLE` up shows that such
code made the entity, which then gives no vision, on whichever host or zone it comes to be. Until
the client hears the real id, it knows such an entity by a *local* id, which is never sent.
"""

MAX_ID = (1 << 63) - 1
PREDICTED = 1 << 62
PREDICTABLE = 1 << 61
LOCAL_IDS = range(PREDICTED - (1 << 40), PREDICTED)
EVERYONE = 0
NOBODY = -1
SHARED = -2
"""In place of a slot: the server tells each client whether it is to predict the entity."""

_SLOTS = 1 << 14
PLAYER_SLOTS = _SLOTS - 1


def slot_of(player: int) -> int:
    """A player's slot. Two who share one would predict each other's bullets, and no worse."""
    return 1 + (player - 1) % PLAYER_SLOTS


def predicted_id(tick: int, slot: int, type: int, count: int) -> int | None:
    """A predicted id. None if a part does not fit: the entity then gets an ordinary id."""
    if not (0 <= tick < 1 << 34 and 0 <= slot < _SLOTS and type < 128 and count < 128):
        return None
    return PREDICTED | tick << 28 | slot << 14 | type << 7 | count


def parts_of(id: int) -> tuple[int, int, int]:
    """The tick, slot and count. The slot of an ordinary id is NOBODY."""
    if id < PREDICTED:
        return 0, NOBODY, 0
    return (id - PREDICTED) >> 28, id >> 14 & _SLOTS - 1, id & 127
