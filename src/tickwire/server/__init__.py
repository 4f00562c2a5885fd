"""The authoritative side: the endpoint, rooms, sessions, lag compensation and cheat checks."""
