"""Deathmatch: seen from above, with walls, hitscan weapons, and a ball to push."""
