"""Fields, declarations, and the description that both ends compare."""
