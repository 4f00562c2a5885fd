"""Getting through routers: join codes, hole punching and the relay. None of it does any I/O."""
