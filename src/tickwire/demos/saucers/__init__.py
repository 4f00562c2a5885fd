"""Saucers: keep the flying saucers from carrying off the cores."""
