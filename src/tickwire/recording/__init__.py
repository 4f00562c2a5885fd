"""Frames as bytes, and replay files."""
