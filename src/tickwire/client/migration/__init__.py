"""A guest's part in host migration: electing a new host, and following the match to it."""
