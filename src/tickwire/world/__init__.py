"""Columns, the entities that are handles on them, and history."""
