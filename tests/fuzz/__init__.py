"""Feeds malformed input to every parser. See docs/architecture.md."""
