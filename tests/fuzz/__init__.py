"""Feeds malformed input to every parser. See docs/security.md."""
