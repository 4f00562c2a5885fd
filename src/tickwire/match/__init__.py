"""A match that every peer runs, its view, and replays."""
