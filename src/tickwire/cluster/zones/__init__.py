"""One world over several servers: the side of a zone. None of it does any I/O.

All zones count the same ticks. Each owns the entities in its area, and has *ghosts* of those near
it. An entity changes zones in one message, and its *hops* count how often it has. A zone runs under
a lease with a *fence* number, and what is sent under an old one is ignored.
"""
