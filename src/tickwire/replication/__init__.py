"""Snapshots and calls: what the server tells each client, and how the client reads it."""
