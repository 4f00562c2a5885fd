"""Past one game and one process: rooms, workers, nodes on NATS, and Agones."""
