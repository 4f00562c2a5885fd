"""Past one game and one process: rooms, workers, nodes on NATS, worlds with zones, and Agones."""
