"""Saved games: a server's world as one JSON file, which outlasts restarts and new releases.

`autosave` decides when to save, and takes a snapshot between two ticks. `save_encoder` turns that
into JSON on another thread, with `blob_text` for large values, and `save_loader` reads it at the
next start. The file itself is in `net/save_file.py`.
"""
