"""What a server and a client share: snapshots, interest, calls, inputs and replay files."""
