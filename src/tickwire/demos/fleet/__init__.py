"""Fleet: a small turn-based game of hidden ships, for the terminal."""
