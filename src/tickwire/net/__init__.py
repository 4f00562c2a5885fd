"""Real sockets, the real clock and threads."""
