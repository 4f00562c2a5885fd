"""Host migration: a hosted match goes on when its host has gone. None of it does any I/O.

The host tells every player its *will*: who the players are, and which of them are its *backup
hosts*. It sends the backup hosts its *migration snapshot*, which is all that the match is. The
players are a *council*, which decides together that the host has gone, and which backup host takes
over. Reliable calls cross the change of host by means of each player's journal: see
`replication.journal`, `backup_hosts` and `resume`.
"""
