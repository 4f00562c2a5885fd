"""Lockstep and rollback: a match that every peer runs, the links between peers, and playback."""
