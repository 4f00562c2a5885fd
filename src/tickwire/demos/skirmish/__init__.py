"""Skirmish, for lockstep: hundreds of units, and only the orders cross the network."""
