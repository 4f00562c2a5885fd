"""Clocks, inputs, prediction, interpolation and rewind: everything that hides the delay."""
