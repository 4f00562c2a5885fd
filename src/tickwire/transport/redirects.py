"""What a client and the zones of a world say to each other about where the player belongs."""

NEWCOMER = "+"
"""Ends the room's name for a player whom no zone has."""
STANDBY = "-"
"""Ends it for one who has a home already, and so must not take the place of anyone."""
NOT_HERE = "that player or zone is not here"
REFERRAL = "this world has zones, and only a native client can follow it to "
ELSEWHERE = b"\0elsewhere"
"""The refusal of a call that has come to a zone which is not its player's home."""
EXPECTED_SECONDS = 1.5
"""Then the zone ends a standby. A client waits for longer, so that it never lets go of one to
which it is being handed."""
MOST_STAYS = 6
"""The most zones that a client stands by in."""
