"""Host migration: a hosted match goes on when its host has gone. None of it does any I/O.

The host sends every guest a *plan*, which says who the guests are, which of them vote, and which
are *backup hosts*. It sends the backup hosts *migration snapshots*, each the whole state of the
match. The voters decide together that the host has gone, and which backup host takes over. Reliable
calls cross the change of host in each player's journal: see `replication.journal`.
"""
