"""The server and the client, put together from the layers above. Still no I/O."""
