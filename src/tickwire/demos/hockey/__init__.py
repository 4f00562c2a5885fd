"""Air hockey, for rollback: every touch of the puck has to be felt at once."""
